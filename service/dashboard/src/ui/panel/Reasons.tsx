import type { Reason } from "../../api/types";
import * as format from "../../format";
import { usualText, valueText } from "../../wording";
import { Name } from "../parts";

/** Why a point is an anomaly, field by field. */
export function Reasons({ reasons }: { reasons: Reason[] }) {
  return (
    <ul class="reasons">
      {reasons.map((reason) => (
        <li key={reason.field}>
          <div class="spread">
            <Name text={reason.field} />
            <strong>
              <Name text={valueText(reason)} />
            </strong>
          </div>
          <Gauge reason={reason} />
          <div class="spread muted footnote">
            <span>{usualText(reason)}</span>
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
