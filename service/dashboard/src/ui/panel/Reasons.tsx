import type { Reason } from "../../api/types";
import * as format from "../../format";
import { Name } from "../parts";

function usualValues({ usual }: Reason): string {
  const [low, high] = usual;
  if (low === undefined) return "missing";
  if (typeof low !== "number" || typeof high !== "number") {
    return format.clip(usual.map(format.value).join(", "), 60);
  }
  return low === high ? format.number(low) : `${format.number(low)} to ${format.number(high)}`;
}

function usualText(reason: Reason): string {
  const given = reason.given?.map((field) => format.fieldLabel(field)).join(", ");
  return `usually ${usualValues(reason)}${given ? ` given its ${given}` : ""}`;
}

/** What the value was and what it usually is. */
export function findingText(reason: Reason): string {
  return `${format.clip(format.value(reason.value), 40)}, ${usualText(reason)}`;
}

export function reasonText(reason: Reason): string {
  return `${format.fieldLabel(reason.field, 32)} is ${findingText(reason)}`;
}

/** Why a point is an anomaly, field by field. */
export function Reasons({ reasons }: { reasons: Reason[] }) {
  return (
    <ul class="reasons">
      {reasons.map((reason) => (
        <li key={reason.field}>
          <div class="spread">
            <Name text={reason.field} />
            <strong>
              <Name text={format.value(reason.value)} />
            </strong>
          </div>
          <Gauge reason={reason} />
          <div class="spread muted footnote">
            <span class="usually">{usualText(reason)}</span>
            <span>{format.percent(reason.share)} of the score</span>
          </div>
        </li>
      ))}
    </ul>
  );
}

/** The value and its usual range on one line. */
function Gauge({ reason: { value, usual } }: { reason: Reason }) {
  const [low, high] = usual;
  if (typeof value !== "number" || typeof low !== "number" || typeof high !== "number") return null;
  const start = Math.min(low, value);
  const span = Math.max(high, value) - start || 1;
  const share = (length: number) => `${(length / span) * 100}%`;
  return (
    <div class="gauge">
      <span class="usual" style={{ left: share(low - start), width: share(high - low) }} />
      <span class="ring" style={{ left: share(value - start) }} />
    </div>
  );
}
