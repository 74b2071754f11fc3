import { X } from "lucide-preact";
import * as format from "../../format";
import type { Neighbour } from "../../model/neighbours";
import { ANOMALY } from "../../model/table";
import { frame, labelOf, table } from "../../state/cloud";
import { positionOf, timeOf } from "../../state/origin";
import { clearSelection, selectPoint } from "../../state/selection";
import { FieldList, IconButton, Name } from "../parts";
import { EntityHistory } from "./EntityHistory";
import { Export } from "./Export";
import { Reasons } from "./Reasons";

export function PointDetails({ slot, neighbours }: { slot: number; neighbours: Neighbour[] }) {
  const why = table.why[slot];
  const anomaly = table.flags[slot] & ANOMALY;
  const time = timeOf(table.ts[slot]);
  const cluster = frame.value?.clusters.find(({ id }) => id === table.cluster[slot]);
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
        {cluster && (
          <>
            <dt>Cluster</dt>
            <dd>
              <Name text={cluster.name} />
            </dd>
          </>
        )}
      </dl>
      {why && (
        <section aria-label="Why">
          <h3>Why it does not belong</h3>
          <Reasons reasons={why} />
        </section>
      )}
      <Record slot={slot} />
      <EntityHistory slot={slot} />
      <section aria-label="Nearest neighbours">
        <h3>Nearest neighbours, over all fields</h3>
        <ul class="rows">
          {neighbours.map(({ slot: other, distance, differsIn }) => (
            <li key={other}>
              <button type="button" class="row neighbour" onClick={() => selectPoint(other)}>
                <Name text={positionOf(other)} />
                <span class="muted">
                  <Name
                    text={
                      differsIn === null ? "identical" : `differs most in ${labelOf(differsIn)}`
                    }
                  />
                </span>
                <span>{distance.toFixed(2)}</span>
              </button>
            </li>
          ))}
        </ul>
      </section>
    </article>
  );
}

function Record({ slot }: { slot: number }) {
  const blamed = table.why[slot]?.map(({ field }) => field);
  return (
    <section aria-label="Record">
      <h3>
        {table.records[slot] ? "The record" : "Its values on the map (the record is not held)"}
      </h3>
      <FieldList
        items={[...table.asSent(slot)]}
        nameOf={([field]) => field}
        row={([field, value]) => (
          <div class={`spread value ${blamed?.includes(field) ? "blamed" : ""}`}>
            <Name text={field} />
            <Name text={value ?? "null"} />
          </div>
        )}
      />
      <Export name="record" slots={() => [slot]} />
    </section>
  );
}
