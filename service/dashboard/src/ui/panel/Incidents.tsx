import { useEffect } from "preact/hooks";
import type { Incident } from "../../api/types";
import * as format from "../../format";
import { covers, examplesOf, leadersOf } from "../../model/incidents";
import { frame } from "../../state/cloud";
import { announce } from "../../state/notice";
import { positionOf, timeOf } from "../../state/origin";
import { incidents, isFile, isOngoing, recentAnomalies } from "../../state/reports";
import {
  clearSelection,
  group,
  openIncident,
  selectIncident,
  selectPoint,
  slotOf,
} from "../../state/selection";
import { findingText, reasonText } from "../../wording";
import { Empty, Name } from "../parts";
import { Contrasts } from "./Contrasts";
import { GroupActions } from "./GroupDetails";
import { Reasons } from "./Reasons";

const STRAYS = 8;
const FIELDS = 3;

export function Incidents() {
  return (
    <>
      {incidents.value.length ? (
        <ul class="incidents">
          {incidents.value.map((incident) => (
            <Item key={incident.id} incident={incident} />
          ))}
        </ul>
      ) : frame.value?.baseline.calibrated ? (
        <Empty title="No incidents">
          A burst of anomalies, a silence, or a change in volume, failures or a level is listed
          here.
        </Empty>
      ) : (
        <Empty title="Not watching yet">
          Nothing is flagged until there are enough records to know what is usual.
        </Empty>
      )}
      <Strays />
    </>
  );
}

function Strays() {
  const strays = recentAnomalies.value
    .filter(({ id, ts }) => !incidents.value.some((incident) => covers(incident, id, ts)))
    .slice(0, STRAYS);
  if (!strays.length) return null;
  const inspect = (id: string) => {
    const slot = slotOf(id);
    if (slot === null) announce({ title: "That record is not on the map", detail: id });
    else selectPoint(slot);
  };
  return (
    <section aria-label="Stray anomalies">
      <h3>{isFile.value ? "Stray anomalies" : "Latest stray anomalies"}</h3>
      <ul class="rows">
        {strays.map(({ id, ts, score, why }) => (
          <li key={id}>
            <button type="button" class="row stray" onClick={() => inspect(id)}>
              <Name text={why?.[0].field ?? id} />
              <span>score {format.score(score)}</span>
              <span class="muted finding">{why && findingText(why[0])}</span>
              <span class="muted">{timeOf(ts) ?? where(id)}</span>
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}

function where(id: string): string {
  const slot = slotOf(id);
  return slot === null ? id : positionOf(slot);
}

function when({ start, end }: Incident): string {
  const began = timeOf(start);
  if (began === null) return "in the file";
  return end > start ? `${began} for ${format.duration(end - start)}` : began;
}

function Item({ incident }: { incident: Incident }) {
  const open = openIncident.value === incident.id;
  const alert = incident.severity === "alert";
  const ringing = alert && isOngoing(incident);
  const reason = examplesOf(incident).at(0)?.why?.[0];
  const fields = leadersOf(incident).slice(0, FIELDS);
  return (
    <li class={`incident ${open ? "open" : ""} ${ringing ? "ongoing" : ""}`}>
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
          {ringing ? (
            <span class="badge alarm">Ongoing</span>
          ) : (
            <span class="state">{alert ? incident.resolution : "notice"}</span>
          )}
        </span>
        <strong>{incident.title}</strong>
        {reason && <span class="muted reason">For example, {reasonText(reason)}</span>}
        {fields.length > 1 && (
          <span class="leaders">
            {fields.map(([field]) => (
              <span key={field}>
                <Name text={format.fieldLabel(field)} />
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
      {!strongest && (
        <p class="muted">No single record is unusual, so none is marked on the map.</p>
      )}
      {strongest && incident.kind === "records" && held.size < incident.count && (
        <p class="muted">
          {held.size ? format.count(held.size) : "None"} of its anomalies reached this page and are
          still on the map.
        </p>
      )}
      {held.size > 0 && <GroupActions />}
    </div>
  );
}
