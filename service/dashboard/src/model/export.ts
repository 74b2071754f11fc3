import { csvFormatRow } from "d3-dsv";
import type { Value } from "../api/types";
import { ANOMALY, type PointTable, type Slots } from "./table";

const OWN_COLUMNS = ["id", "ts", "score", "anomaly", "why", "x", "y", "z", "hov3_x", "hov3_y"];
/** A record's values are held as text, and -5 among them is still a number. */
const NUMERAL = /^-\d+(\.\d+)?(e[-+]?\d+)?$/i;
const OPERATOR = /[=+\-@＝＋－＠]/;

/** A point's id and time. */
type Source = (slot: number) => [Value, Value];

/** The points with their records' values, oldest first. */
export function toCsv(table: PointTable, chosen: Slots, source: Source): string {
  const slots = table.inOrder(chosen);
  const fields = new Map<string, number>();
  // Each row is made text at once, or a large export would spend its time collecting garbage.
  const rows = slots.map((slot) => {
    const values: Value[] = [];
    for (const [field, value] of table.asSent(slot)) {
      if (!fields.has(field)) fields.set(field, fields.size);
      values[fields.get(field) ?? 0] = value;
    }
    const cells = [
      ...source(slot),
      single(table.score[slot]),
      table.flags[slot] & ANOMALY ? "true" : "false",
      table.why[slot]?.map((reason) => reason.field).join(" ") ?? null,
      ...[0, 1, 2].map((axis) => single(table.kref[slot * 3 + axis])),
      ...[0, 1].map((axis) => single(table.hov3[slot * 3 + axis])),
      ...values,
    ];
    return { text: csvFormatRow(cells.map(cell)), width: values.length };
  });
  const header = [...OWN_COLUMNS.map((name) => `kref_${name}`), ...fields.keys()];
  const lines = rows.map(({ text, width }) => text + ",".repeat(fields.size - width));
  return [csvFormatRow(header.map(cell)), ...lines].join("\n");
}

/** The records as they were sent, oldest first. */
export function toJsonLines(table: PointTable, slots: Slots): string {
  const line = (slot: number) => table.records[slot] ?? JSON.stringify(table.values(slot));
  return table.inOrder(slots).map(line).join("\n");
}

/** Drops the digits that a 32-bit float does not hold. */
function single(value: number): string {
  return value.toPrecision(7);
}

/**
 * An apostrophe stops a spreadsheet from running text as a formula. Where the locale splits
 * cells at semicolons or tabs, a formula could also begin after one of those or a line break.
 */
function cell(value: Value): string {
  if (typeof value !== "string" || !OPERATOR.test(value) || NUMERAL.test(value))
    return String(value ?? "");
  return value.replace(/(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
}
