import { Palette } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import type { FieldHealth, FieldStats } from "../../api/types";
import * as format from "../../format";
import { frame } from "../../state/cloud";
import { colourByField } from "../../state/colour";
import { addFilter } from "../../state/filter";
import { timeOf } from "../../state/origin";
import { quality, stats } from "../../state/reports";
import { openField } from "../../state/view";
import { Empty, FieldList, Meter, Name } from "../parts";

const CATEGORIES = 8;

export function Fields() {
  if (!frame.value) return <Empty title="No fields yet">They are chosen when warm-up ends.</Empty>;
  const totals = new Map(Object.entries(stats.value?.fields ?? {}));
  const health = new Map(Object.entries(quality.value?.fields ?? {}));
  const drifting = (name: string) => Number(health.get(name)?.drifting ?? false);
  const mapped = frame.value.fields
    .map(({ name }) => name)
    .sort((a, b) => drifting(b) - drifting(a));
  const leftOut = Object.entries(stats.value?.left_out ?? frame.value.left_out);
  return (
    <>
      <section aria-label="On the map">
        <div class="spread">
          <h3>{format.counted(mapped.length, "field")} on the map</h3>
          <h3 title="How far recent traffic is from what the frame expects">Drift</h3>
        </div>
        <FieldList
          items={mapped}
          pinned={openField.value}
          nameOf={(name) => name}
          row={(name) => <Field name={name} totals={totals.get(name)} health={health.get(name)} />}
        />
      </section>
      {leftOut.length > 0 && (
        <section aria-label="Left out">
          <h3>{format.count(leftOut.length)} left out</h3>
          <FieldList
            items={leftOut}
            nameOf={([name]) => name}
            row={([name, reason]) => (
              <div class="left-out">
                <Name text={name} />
                <span class="muted">{reason}</span>
              </div>
            )}
          />
        </section>
      )}
    </>
  );
}

interface Facts {
  name: string;
  totals?: FieldStats;
  health?: FieldHealth;
}

function summary(totals?: FieldStats): string {
  if (!totals?.count) return "no values yet";
  if (totals.kind === "numeric") {
    const ends = [totals.min ?? 0, totals.max ?? 0];
    const [min, max] = ends.map(format.apart(ends));
    return min === max ? `always ${min}` : `${min} to ${max}`;
  }
  const categories = Object.keys(totals.categories ?? {});
  if (totals.other) return `over ${format.counted(categories.length, "category", "categories")}`;
  return categories.length === 1
    ? `only ${format.value(categories[0])}`
    : `${format.count(categories.length)} categories`;
}

function Field({ name, totals, health }: Facts) {
  const open = openField.value === name;
  const since = timeOf(health?.drifting_since ?? NaN);
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (open) button.current?.parentElement?.scrollIntoView({ block: "nearest" });
  }, [open]);
  return (
    <>
      <button
        type="button"
        class="row field"
        ref={button}
        aria-expanded={open}
        onClick={() => (openField.value = open ? null : name)}
      >
        <Name text={name} />
        <span class="muted">{summary(totals)}</span>
        {health?.drifting ? (
          <span class="badge wary">Drifting{since && ` since ${since}`}</span>
        ) : (
          <Meter share={health?.drift ?? 0} tone="still" />
        )}
      </button>
      {open && totals && <Details name={name} totals={totals} health={health} />}
    </>
  );
}

function Details({ name, totals, health }: Facts & { totals: FieldStats }) {
  const categories = Object.entries(totals.categories ?? {}).sort((a, b) => b[1] - a[1]);
  const rest = categories.slice(CATEGORIES).reduce((sum, [, n]) => sum + n, totals.other ?? 0);
  const facts = [
    totals.mean !== undefined && [
      "Mean",
      format.apart([totals.min ?? 0, totals.max ?? 0])(totals.mean),
    ],
    ["Missing", format.percent(totals.missing / (totals.count + totals.missing || 1))],
    health && ["Drift, from 0 to 1", health.drift.toFixed(2)],
    health && ["Lately outside the frame", format.percent(health.out_of_bounds)],
  ].filter((fact) => !!fact);
  return (
    <div class="field-details">
      {categories.slice(0, CATEGORIES).map(([category, records]) => (
        <button
          type="button"
          class="row category"
          key={category}
          title="Show only these"
          onClick={() => addFilter({ field: name, category })}
        >
          <Name text={category} />
          <Meter share={records / categories[0][1]} />
          <span>{format.compact(records)}</span>
        </button>
      ))}
      {rest > 0 && <p class="muted">{format.counted(rest, "record")} in other categories</p>}
      <dl class="facts">
        {facts.flatMap(([term, fact]) => [
          <dt key={term}>{term}</dt>,
          <dd key={`${term}:`}>{fact}</dd>,
        ])}
      </dl>
      <button type="button" onClick={() => colourByField(name)}>
        <Palette /> Colour by this field
      </button>
    </div>
  );
}
