/**
 * Where a record came from. `kref explore` replays a file through the service, so there a point's
 * id and time are the replay's, and would mislead.
 */

import type { Value } from "../api/types";
import * as format from "../format";
import type { Column } from "../model/table";
import { table } from "./cloud";
import { history, isFile } from "./reports";

/** The field that keeps a record's number. It gains underscores until no field has its name. */
const NUMBER_FIELD = /^record_*$/;

export function positionOf(slot: number): string {
  const numbers = numberColumn();
  return numbers ? `record ${numbers[slot]}` : table.ids[slot];
}

export function timeOf(ts = NaN): string | null {
  return isOwn(ts) ? format.time(ts) : null;
}

/** Gives a point's id and time as the output of the service, or of `kref project`, has them. */
export function sources(): (slot: number) => [Value, Value] {
  const ids = numberColumn() ?? table.ids;
  return (slot) => [ids[slot], isOwn(table.ts[slot]) ? table.ts[slot] : null];
}

function numberColumn(): Column | undefined {
  const field = [...table.columns.keys()]
    .filter((name) => NUMBER_FIELD.test(name))
    .sort()
    .at(-1);
  return isFile.value && field ? table.columns.get(field) : undefined;
}

/** Whether a time is the record's own. A replay begins after its frame was made. */
function isOwn(ts: number): boolean {
  return !Number.isNaN(ts) && !(isFile.value && ts >= (history.value?.frames[0]?.time ?? 0));
}
