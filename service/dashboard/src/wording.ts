/** The service's reasons and frames, as sentences. */

import type { FrameEntry, Reason } from "./api/types";
import * as format from "./format";

function usualValues({ usual }: Reason): string {
  const [low, high] = usual;
  if (low === undefined) return "missing";
  if (typeof low !== "number" || typeof high !== "number") {
    return format.clip(usual.map(format.value).join(", "), 60);
  }
  return low === high ? format.number(low) : `${format.number(low)} to ${format.number(high)}`;
}

export function usualText(reason: Reason): string {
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

export function describeFrame({ reason, movement }: FrameEntry): string {
  const why = `${reason.charAt(0).toUpperCase()}${reason.slice(1).replace(/\.$/, "")}.`;
  if (movement?.kref === undefined) return why;
  if (movement.kref === 0) return `${why} The 3D map did not move.`;
  return `${why} A typical point moved ${format.percent(movement.kref)} of the cloud’s radius.`;
}
