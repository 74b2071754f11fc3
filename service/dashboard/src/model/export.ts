import { csvFormatRows } from "d3-dsv";
import type { Value } from "../api/types";
import { ANOMALY, type PointTable, type Slots } from "./table";

const OWN_COLUMNS = ["id", "ts", "score", "anomaly", "why", "x", "y", "z", "hov3_x", "hov3_y"];
/** A record's values are held as text, and -5 among them is still a number. */
const NUMERAL = /^-\d+(\.\d+)?(e[-+]?\d+)?$/i;

/** A point's id and time. */
type Source = (slot: number) => [Value, Value];

/** The points with their records' values, oldest first. */
export function toCsv(table: PointTable, chosen: Slots, source: Source): string {
  const slots = table.inOrder(chosen);
  const records = slots.map((slot) => table.asSent(slot));
  const fields = new Set<string>();
  for (const record of records) for (const field of record.keys()) fields.add(field);
  const header = [...OWN_COLUMNS.map((name) => `kref_${name}`), ...fields];
  const rows = slots.map((slot, row) => [
    ...source(slot),
    single(table.score[slot]),
    table.flags[slot] & ANOMALY ? "true" : "false",
    table.why[slot]?.map((reason) => reason.field).join(" ") ?? null,
    ...Array.from(table.kref.subarray(slot * 3, slot * 3 + 3), single),
    ...Array.from(table.hov3.subarray(slot * 3, slot * 3 + 2), single),
    ...Array.from(fields, (field) => records[row].get(field) ?? null),
  ]);
  return csvFormatRows([header, ...rows].map((row) => row.map(cell)));
}

/** The records as they were sent, oldest first. */
export function toJsonLines(table: PointTable, slots: Slots): string {
  const line = (slot: number) => table.records[slot] ?? JSON.stringify(table.values(slot));
  return table.inOrder(slots).map(line).join("\n");
}

/** Drops the digits that a 32-bit float does not hold. */
function single(value: number): number {
  return Number(value.toPrecision(7));
}

/**
 * An apostrophe stops a spreadsheet from running text as a formula. Where the locale splits
 * cells at semicolons or tabs, a formula could also begin after one of those or a line break.
 */
function cell(value: Value): string {
  if (typeof value !== "string" || NUMERAL.test(value)) return String(value ?? "");
  return value.replace(/(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
}
