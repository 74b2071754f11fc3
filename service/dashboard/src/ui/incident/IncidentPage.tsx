import { useSignal } from "@preact/signals";
import { ArrowLeft, Check, Undo2 } from "lucide-preact";
import type { IncidentDetail } from "../../api/types";
import * as format from "../../format";
import type { Slots } from "../../model/table";
import { labelOf, table } from "../../state/cloud";
import { incident, incidentProblem, litSlots, markNormal, ownSlots } from "../../state/incident";
import { positionOf, timeOf } from "../../state/origin";
import { isFile } from "../../state/reports";
import { selectPoint } from "../../state/selection";
import { addressOf, narrow } from "../../state/view";
import { reasonText, titleOf } from "../../wording";
import { Export } from "../panel/Export";
import { Traits } from "../panel/Traits";
import { Action, Empty } from "../parts";
import { CloudView } from "../stage/CloudView";
import { Chart } from "./Chart";
import { Standing } from "./Incidents";

const FIRST_RECORDS = 4;
const MORE_RECORDS = 25;
const RECORD_FIELDS = 3;

/** What is wrong, since when, by how much and where; then the records that show it. */
export function IncidentPage({ id }: { id: number }) {
  const [shown, problem] = [incident.value, incidentProblem.value];
  return (
    <article class="incident">
      <a class="back" href={addressOf(null)}>
        <ArrowLeft /> All incidents
      </a>
      {shown ? (
        <Details incident={shown} />
      ) : (
        <Empty title={problem ? `Incident ${id} cannot be shown` : "Asking for the incident…"}>
          {problem}
        </Empty>
      )}
    </article>
  );
}

function Details({ incident }: { incident: IncidentDetail }) {
  const own = ownSlots.value;
  return (
    <>
      <div class="heading">
        <Standing incident={incident} />
        <h2>{titleOf(incident)}</h2>
        {incidentProblem.value && <p class="problem">{incidentProblem.value}</p>}
      </div>
      {incident.chart && <Chart incident={incident} chart={incident.chart} />}
      {incident.traits.length > 0 && <Traits traits={incident.traits} size={incident.records} />}
      {narrow.value && litSlots.value.length > 0 && (
        <section aria-label="On the map">
          <h3>On the map, beside normal traffic</h3>
          <div class="inset">
            <CloudView view="kref" />
          </div>
        </section>
      )}
      {own && <Records incident={incident} slots={own} />}
      {!isFile.value && <Acceptance incident={incident} />}
    </>
  );
}

function Records({ incident, slots }: { incident: IncidentDetail; slots: Slots }) {
  const limit = useSignal(FIRST_RECORDS);
  if (!slots.length) {
    const none = incident.kind === "silence" ? "No records came." : "None of its records is kept.";
    const lit = litSlots.value.length ? " The map shows where those of its slice lie." : "";
    return <p class="muted">{none + lit}</p>;
  }
  const total =
    incident.kind !== "silence" && incident.count > slots.length
      ? ` of ${format.count(incident.count)}`
      : "";
  const blamed = [...Object.keys(incident.fields), ...incident.traits.map(({ field }) => field)];
  const fields = [...new Set(blamed)].filter((name) => table.columns.has(name));
  const gist = (slot: number) =>
    fields
      .slice(0, RECORD_FIELDS)
      .map((name) => `${labelOf(name)} ${format.clip(format.value(table.value(name, slot)), 40)}`)
      .join(" · ");
  return (
    <section aria-label="Records">
      <h3>
        {total
          ? `${format.count(slots.length)}${total} records`
          : format.counted(slots.length, "record")}
        {incident.kind === "silence" && " from before it"}
        {slots.length > 1 && ", newest first"}
      </h3>
      <ul class="rows">
        {slots
          .slice(-limit.value)
          .toReversed()
          .map((slot) => {
            const reason = table.why[slot]?.[0];
            return (
              <li key={table.ids[slot]}>
                <button type="button" class="row record" onClick={() => selectPoint(slot)}>
                  <span>{reason ? reasonText(reason) : gist(slot) || positionOf(slot)}</span>
                  <span class="muted">{timeOf(table.ts[slot]) ?? positionOf(slot)}</span>
                  <code class="muted">{format.clip(table.records[slot] ?? "", 120)}</code>
                </button>
              </li>
            );
          })}
      </ul>
      {slots.length > limit.value && (
        <button type="button" class="link" onClick={() => (limit.value += MORE_RECORDS)}>
          Show more
        </button>
      )}
      <Export name={`incident-${incident.id}`} slots={() => slots} />
    </section>
  );
}

function Acceptance({ incident: { id, resolution } }: { incident: IncidentDetail }) {
  const accepted = resolution === "accepted";
  if (resolution === "became normal") return null;
  return (
    <div class="acceptance">
      <p class="muted" aria-live="polite">
        {accepted
          ? "Marked as normal. kref has learnt not to alert on it."
          : "If it was expected, kref can learn not to alert on it."}
      </p>
      <Action run={() => markNormal(id, !accepted)}>
        {accepted ? <Undo2 /> : <Check />}
        {accepted ? "Undo" : "This is normal"}
      </Action>
    </div>
  );
}
