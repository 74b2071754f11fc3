import { useEffect } from "preact/hooks";
import type { Incident } from "../../api/types";
import * as format from "../../format";
import { frame } from "../../state/cloud";
import { idle, incidents, stats } from "../../state/reports";
import {
  clearSelection,
  group,
  openIncident,
  selectIncident,
  selectPoint,
  slotOf,
  stepAnomaly,
} from "../../state/selection";
import { Empty, Name } from "../parts";
import { Contrasts, GroupActions } from "./GroupDetails";
import { Reasons, reasonText } from "./Reasons";

export function Incidents() {
  if (incidents.value.length) {
    return (
      <ul class="incidents">
        {incidents.value.map((incident) => (
          <Item key={incident.id} incident={incident} />
        ))}
      </ul>
    );
  }
  if (!frame.value?.baseline.calibrated) {
    return (
      <Empty title="Not watching yet">
        Nothing is flagged until there are enough records to know what is usual.
      </Empty>
    );
  }
  const strays = stats.value?.anomalies ?? 0;
  return (
    <Empty title="No incidents">
      A burst of anomalies, or one that is far out, is listed here with the fields behind it.
      {strays > 0 && (
        <button type="button" onClick={() => stepAnomaly(1)}>
          Inspect {format.counted(strays, "stray anomaly", "stray anomalies")}
        </button>
      )}
    </Empty>
  );
}

function when({ start, end, points }: Incident): string {
  // Without times, an incident's ends count records.
  if (points[0]?.ts === undefined) return `records ${format.count(start)} to ${format.count(end)}`;
  return end > start
    ? `${format.time(start)} for ${format.duration(end - start)}`
    : format.time(start);
}

function Item({ incident }: { incident: Incident }) {
  const open = openIncident.value === incident.id;
  const ongoing = incident.ongoing && !idle.value;
  const leaders = Object.entries(incident.fields).sort((a, b) => b[1] - a[1]);
  const examples = incident.points.toSorted((a, b) => b.score - a.score);
  const typical = examples.find(({ why }) => why?.[0].field === leaders[0]?.[0]) ?? examples[0];
  return (
    <li class={`incident ${open ? "open" : ""} ${ongoing ? "ongoing" : ""}`}>
      <button
        type="button"
        class="summary"
        aria-expanded={open}
        onClick={() => (open ? clearSelection() : selectIncident(incident))}
      >
        <span class="spread muted">
          <span>
            #{incident.id} · {when(incident)}
          </span>
          {ongoing && <span class="badge alarm">Ongoing</span>}
        </span>
        <span class="spread">
          <strong>
            <Name text={leaders[0]?.[0] ?? "Several fields"} />
          </strong>
          <span>{format.counted(incident.count, "anomaly", "anomalies")}</span>
        </span>
        {typical?.why && <span class="muted reason">{reasonText(typical.why[0])}</span>}
        {leaders.length > 1 && (
          <span class="leaders">
            {leaders.slice(0, 3).map(([field, led]) => (
              <span key={field} title="The share of its anomalies that this field led">
                <Name text={format.fieldLabel(field, 20)} /> {format.percent(led / incident.count)}
              </span>
            ))}
          </span>
        )}
      </button>
      {open && <Details incident={incident} />}
    </li>
  );
}

function Details({ incident }: { incident: Incident }) {
  // An incident that is going on takes its new anomalies into the selection.
  useEffect(() => {
    if (openIncident.peek() === incident.id) selectIncident(incident);
  }, [incident.count]);
  const held = group.value;
  const strongest = incident.points.toSorted((a, b) => b.score - a.score).at(0);
  const slot = strongest ? slotOf(strongest.id) : null;
  if (!held) return null;
  return (
    <div class="details">
      {held.size > 1 && <Contrasts group={held} />}
      {strongest?.why && (
        <section aria-label="Strongest anomaly">
          <div class="spread">
            <h3>The strongest, score {format.score(strongest.score)}</h3>
            {slot === null ? (
              <Name text={strongest.id} />
            ) : (
              <button type="button" class="link" onClick={() => selectPoint(slot)}>
                Inspect
              </button>
            )}
          </div>
          <Reasons reasons={strongest.why} />
        </section>
      )}
      {held.size < incident.count && (
        <p class="muted">
          {held.size ? format.count(held.size) : "None"} of its anomalies reached this page and are
          still on the map.
        </p>
      )}
      {held.size > 0 && <GroupActions />}
    </div>
  );
}
