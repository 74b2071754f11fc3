/**
 * Where a record came from. `kref explore` replays a file through the service, so there a point's
 * id, and its time unless a field gives that, are the replay's and would mislead.
 */

import type { Value } from "../api/types";
import * as format from "../format";
import { frame, table } from "./cloud";
import { isFile, status } from "./reports";

export function positionOf(slot: number): string {
  return `${isFile.value ? "record " : ""}${sourceOf(slot)[0]}`;
}

export function timeOf(ts = NaN): string | null {
  return isOwn(ts) ? format.time(ts) : null;
}

/** A point's id and time, as the output of the service or of `kref project` has them. */
export function sourceOf(slot: number): [Value, Value] {
  const field = status.value?.number_field;
  const id = field ? table.value(field, slot) : table.ids[slot];
  return [id, isOwn(table.ts[slot]) ? table.ts[slot] : null];
}

function isOwn(ts: number): boolean {
  return !Number.isNaN(ts) && (!isFile.value || !!frame.value?.clock?.field);
}
