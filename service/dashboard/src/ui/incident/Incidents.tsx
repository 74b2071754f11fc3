import type { Incident } from "../../api/types";
import * as format from "../../format";
import { covers } from "../../model/incidents";
import { frame, labelOf } from "../../state/cloud";
import { announce } from "../../state/notice";
import { positionOf, timeOf } from "../../state/origin";
import {
  hasEarlier,
  incidents,
  isFile,
  isOngoing,
  isRinging,
  loadEarlier,
  now,
  recentAnomalies,
} from "../../state/reports";
import { selectPoint, slotOf } from "../../state/selection";
import { addressOf } from "../../state/view";
import { findingText, titleOf } from "../../wording";
import { Action, Empty, Name } from "../parts";

const STRAYS = 8;
const PAGE = 50;

export function Incidents() {
  if (hasEarlier.value === null) return <Empty title="Asking for incidents…" />;
  const open = incidents.value.filter(isOngoing);
  const closed = incidents.value.filter((one) => !isOngoing(one));
  return (
    <>
      {open.length ? (
        <IncidentList title="Open" incidents={open} />
      ) : !frame.value?.baseline.calibrated ? (
        <Empty title="Not watching yet">
          Nothing is flagged until there are enough records to know what is usual.
        </Empty>
      ) : closed.length ? (
        !isFile.value && <p class="state good calm">No incident is open</p>
      ) : (
        <Empty title="No incidents">
          A burst of anomalies, a silence, or a change in volume, failures or a level is listed
          here.
        </Empty>
      )}
      <IncidentList title={isFile.value ? "In the file" : "Earlier"} incidents={closed} />
      {hasEarlier.value && <Action run={() => loadEarlier(PAGE)}>Show earlier ones</Action>}
      <Strays />
    </>
  );
}

export function IncidentList(props: { title: string; incidents: Incident[] }) {
  if (!props.incidents.length) return null;
  return (
    <section aria-label={props.title}>
      <h3>{props.title}</h3>
      <ul class="incidents">
        {props.incidents.map((incident) => (
          <li key={incident.id}>
            <a href={addressOf(incident.id)} class={isRinging(incident) ? "ringing" : ""}>
              <Standing incident={incident} />
              <strong>{titleOf(incident)}</strong>
            </a>
          </li>
        ))}
      </ul>
    </section>
  );
}

/** Whether it is going on, since when and for how long. */
export function Standing({ incident }: { incident: Incident }) {
  const { id, start, end, severity, resolution } = incident;
  const [began, open] = [timeOf(start), isOngoing(incident)];
  const length = format.duration((open ? now.value : end) - start);
  const word = resolution === "accepted" ? "marked normal" : (resolution ?? severity);
  return (
    <span class="standing">
      <span class={`badge ${isRinging(incident) ? "alarm" : open ? "accent" : "quiet"}`}>
        {severity === "notice" && resolution !== "accepted" ? "notice" : word}
      </span>
      <span>{began && (open ? `since ${began}, ${length} ago` : `${began}, for ${length}`)}</span>
      <span>#{id}</span>
    </span>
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
              <Name text={why ? labelOf(why[0].field) : id} />
              <span>score {format.score(score)}</span>
              <span class="muted">{why && findingText(why[0])}</span>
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
