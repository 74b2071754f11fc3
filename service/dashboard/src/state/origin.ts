/**
 * Where a record came from. `kref explore` replays a file through the service, so there a point's
 * id and time are the replay's, and would mislead.
 */

import * as format from "../format";
import { table } from "./cloud";
import { history, isFile } from "./reports";

/** The field that keeps a record's number. It gains underscores until no field has its name. */
const NUMBER_FIELD = /^record_*$/;

export function positionOf(slot: number): string {
  const field = [...table.columns.keys()]
    .filter((name) => NUMBER_FIELD.test(name))
    .sort()
    .at(-1);
  return isFile.value && field ? `record ${table.value(field, slot)}` : table.ids[slot];
}

/** Null unless the record has a time of its own. A replay begins after its frame was made. */
export function timeOf(ts = NaN): string | null {
  const replayed = isFile.value && ts >= (history.value?.frames[0]?.time ?? 0);
  return Number.isNaN(ts) || replayed ? null : format.time(ts);
}
