import { X } from "lucide-preact";
import * as format from "../../format";
import type { Neighbour } from "../../model/neighbours";
import { ANOMALY } from "../../model/table";
import { table } from "../../state/cloud";
import { positionOf, timeOf } from "../../state/origin";
import { clearSelection, selectPoint } from "../../state/selection";
import { FieldList, IconButton, Name } from "../parts";
import { Reasons } from "./Reasons";

export function PointDetails({ slot, neighbours }: { slot: number; neighbours: Neighbour[] }) {
  const why = table.why[slot];
  const anomaly = table.flags[slot] & ANOMALY;
  const time = timeOf(table.ts[slot]);
  return (
    <article class="point">
      <div class="spread">
        <h2>
          {anomaly ? <span class="ring" /> : null}
          {anomaly ? "Anomaly" : "Ordinary record"}
        </h2>
        <IconButton icon={X} label="Clear the selection" onClick={clearSelection} />
      </div>
      <dl class="facts">
        <dt>Score</dt>
        <dd>{format.score(table.score[slot])}</dd>
        <dt>Source position</dt>
        <dd class="position">{positionOf(slot)}</dd>
        {time && (
          <>
            <dt>Time</dt>
            <dd>{time}</dd>
          </>
        )}
      </dl>
      {why && (
        <section aria-label="Why">
          <h3>Why it does not belong</h3>
          <Reasons reasons={why} />
        </section>
      )}
      <section aria-label="Nearest neighbours">
        <h3>Nearest neighbours, over all fields</h3>
        <ul class="rows">
          {neighbours.map(({ slot: other, distance, differsIn }) => (
            <li key={other}>
              <button type="button" class="row neighbour" onClick={() => selectPoint(other)}>
                <Name text={format.fieldLabel(positionOf(other), 16)} />
                <span class="muted">
                  <Name text={differsIn === null ? "identical" : `differs most in ${differsIn}`} />
                </span>
                <span>{distance.toFixed(2)}</span>
              </button>
            </li>
          ))}
        </ul>
      </section>
      <section aria-label="Values">
        <h3>Values</h3>
        <FieldList
          items={[...table.columns.keys()]}
          nameOf={(field) => field}
          row={(field) => {
            const value = table.value(field, slot);
            const blamed = why?.some((reason) => reason.field === field);
            return (
              <div class={`spread value ${blamed ? "blamed" : value === null ? "muted" : ""}`}>
                <Name text={field} />
                <Name text={String(value ?? "missing")} />
              </div>
            );
          }}
        />
      </section>
    </article>
  );
}
