import { csvFormatRows } from "d3-dsv";
import type { Value } from "../api/types";
import { ANOMALY, type PointTable, type Slots } from "./table";

const OWN_COLUMNS = ["id", "ts", "score", "anomaly", "why", "x", "y", "z", "hov3_x", "hov3_y"];
/** Kept fields and codes are held as text, and -5 among them is still a number. */
const NUMERAL = /^-\d+(\.\d+)?(e[-+]?\d+)?$/;

/** A point's id and time. */
type Source = (slot: number) => [Value, Value];

/** The points with their values, oldest first. */
export function toCsv(table: PointTable, slots: Slots, source: Source): string {
  const fields = [...table.columns.keys()];
  const header = [...OWN_COLUMNS.map((name) => `kref_${name}`), ...fields];
  const rows = slots
    .toSorted((a, b) => table.age(b) - table.age(a))
    .map((slot) => [
      ...source(slot),
      single(table.score[slot]),
      table.flags[slot] & ANOMALY ? "true" : "false",
      table.why[slot]?.map((reason) => reason.field).join(" ") ?? null,
      ...Array.from(table.kref.subarray(slot * 3, slot * 3 + 3), single),
      ...Array.from(table.hov3.subarray(slot * 3, slot * 3 + 2), single),
      ...fields.map((field) => table.value(field, slot)),
    ]);
  return csvFormatRows([header, ...rows].map((row) => row.map(cell)));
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
