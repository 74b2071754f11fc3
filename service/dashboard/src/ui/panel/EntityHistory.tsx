import { extent } from "d3-array";
import { useMemo } from "preact/hooks";
import * as format from "../../format";
import { ANOMALY, type Slots } from "../../model/table";
import { census, frame, labelOf, table } from "../../state/cloud";
import { timeOf } from "../../state/origin";
import { incidents } from "../../state/reports";
import { selectGroup } from "../../state/selection";
import { IncidentList } from "../incident/Incidents";
import { Name } from "../parts";

const MOST_POINTS = 500;
const MOST_FIELDS = 6;
const MOST_INCIDENTS = 3;

/** The recent numbers of the host, device or such that a point is about, and its incidents. */
export function EntityHistory({ slot }: { slot: number }) {
  const by = frame.value?.groups.by ?? [];
  const entity = by
    .filter(({ name, role }) => role === "entity" && table.value(name, slot) !== null)
    .map(({ name }) => name);
  const slots = useMemo(() => {
    if (!entity.length) return [];
    // One entity may send several kinds of record, whose numbers are not one series.
    const columns = by.map(({ name }) => table.columns.get(name) ?? []);
    return table.inOrder(table.where((s) => columns.every((column) => column[s] === column[slot])));
  }, [slot, census.value]);
  if (!entity.length) return null;

  const from = Math.min(slots.length - MOST_POINTS, slots.indexOf(slot) - MOST_POINTS / 2);
  const drawn = slots.slice(Math.max(0, from), Math.max(0, from) + MOST_POINTS);
  const numeric = frame.value?.fields.filter(({ kind }) => kind === "numeric") ?? [];
  const blamed = table.why[slot]?.map(({ field }) => field) ?? [];
  const fields = [...new Set([...blamed, ...numeric.map(({ name }) => name)])]
    .filter((name) => typeof table.value(name, slot) === "number")
    .slice(0, MOST_FIELDS);
  const own = incidents.value.filter(({ slice }) =>
    entity.some((name) => slice[name] === table.value(name, slot)),
  );
  return (
    <>
      <section aria-label="History" class="history">
        <h3>
          Recent history of{" "}
          <Name
            text={entity.map((name) => `${labelOf(name)} ${table.value(name, slot)}`).join(", ")}
          />
        </h3>
        {fields.map((field) => (
          <Sparkline key={field} field={field} slots={drawn} chosen={slot} />
        ))}
        <div class="spread times">
          <span>{timeOf(table.ts[drawn[0]])}</span>
          <span>{timeOf(table.ts[drawn[drawn.length - 1]])}</span>
        </div>
        <button type="button" class="link" onClick={() => selectGroup(slots)}>
          Select its {format.counted(slots.length, "point")}
        </button>
      </section>
      <IncidentList title="Its incidents" incidents={own.slice(0, MOST_INCIDENTS)} />
    </>
  );
}

function Sparkline(props: { field: string; slots: Slots; chosen: number }) {
  const column = table.columns.get(props.field) as Float64Array;
  const slots = props.slots.filter((slot) => !Number.isNaN(column[slot]));
  const timed =
    slots.every((slot) => table.ts[slot]) &&
    new Set(slots.map((s) => table.ts[s])).size > slots.length / 2;
  const along = slots.map((slot, i) => (timed ? table.ts[slot] : i));
  const [low = 0, high = 0] = extent(slots, (slot) => column[slot]);
  const share = (value: number, from: number, to: number) =>
    to > from ? (100 * (value - from)) / (to - from) : 50;
  const corners = slots.map(
    (slot, i) =>
      `${share(along[i], along[0], along[along.length - 1])},${100 - share(column[slot], low, high)}`,
  );
  const dots = (test: (slot: number) => unknown) =>
    slots.map((slot, i) => (test(slot) ? `M${corners[i]}h0` : "")).join("");
  const words = [low, high].map(format.apart([low, high]));
  return (
    <div class="sparkline">
      <div class="spread">
        <Name text={props.field} />
        <span class="muted">{[...new Set(words)].join(" to ")}</span>
      </div>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
        <path d={`M${corners.join("L")}`} />
        <path class="chosen-dot" d={dots((slot) => slot === props.chosen)} />
        <path class="flagged" d={dots((slot) => table.flags[slot] & ANOMALY)} />
      </svg>
    </div>
  );
}
