/** Numbers, times and users' text, as the page shows them. */

import type { Value } from "./api/types";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const DIGITS = 4;
const MOST_DIGITS = 17;
/** By the number of significant digits, less one. A whole part is never rounded. */
const significant = Array.from({ length: MOST_DIGITS }, (_, i) => {
  const digits = { maximumSignificantDigits: i + 1, maximumFractionDigits: 0 };
  return new Intl.NumberFormat("en", { ...digits, roundingPriority: "morePrecision" });
});
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const minute = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const monthDay = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export function count(value: number): string {
  return whole.format(value);
}

export function counted(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function anomalies(value: number): string {
  return counted(value, "anomaly", "anomalies");
}

export function compact(value: number): string {
  return value < 100_000 ? count(value) : short.format(value);
}

export function number(value: number): string {
  return rounded(value, DIGITS);
}

/** A number that the viewer typed. */
export function exact(value: number): string {
  return significant[MOST_DIGITS - 1].format(value);
}

function rounded(value: number, digits: number): string {
  const size = Math.abs(value);
  if (size >= 1e15 || (size < 1e-4 && size > 0))
    return value.toExponential(Math.max(1, digits - 2));
  return significant[digits - 1].format(value + 0);
}

/** Like `value`, with as many digits as it takes to tell these values from each other. */
export function apart(items: readonly Value[], fewest = DIGITS): (item: Value) => string {
  const numbers = [...new Set(items.filter((item) => typeof item === "number"))];
  const differ = (digits: number) =>
    new Set(numbers.map((each) => rounded(each, digits))).size === numbers.length;
  let digits = fewest;
  while (digits < MOST_DIGITS - 1 && !differ(digits)) digits++;
  // The first digit in which they differ says only that they do, and not by how much.
  if (digits > fewest) digits++;
  return (item) => (typeof item === "number" ? rounded(item, digits) : value(item));
}

export function score(value: number): string {
  return value < 100 ? value.toFixed(1) : value < 1e15 ? compact(value) : number(value);
}

/** Never rounds something to nothing, or nearly all to all. */
export function percent(share: number): string {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.99 && share < 1 - 1e-9) return ">99%";
  return `${(share * 100).toFixed(share > 0 && share < 0.01 ? 1 : 0)}%`;
}

export function value(item: Value): string {
  if (item === null) return "missing";
  return typeof item === "number" ? number(item) : clip(item, 200);
}

/** Characters that would turn the text round them back to front are shown, not obeyed. */
function plain(text: string): string {
  return text.replace(/\p{Bidi_Control}/gu, "\ufffd").replace(/\p{Cc}/gu, " ");
}

export function clip(text: string, length: number): string {
  return plain(text.length > length ? `${text.slice(0, length - 1)}…` : text);
}

/** The date is added unless it is today's. */
export function time(milliseconds: number): string {
  const date = new Date(milliseconds);
  if (Number.isNaN(date.getTime())) return String(milliseconds);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock.format(date) : `${day.format(date)} ${clock.format(date)}`;
}

/** As much of a time as a scale of this length needs. */
export function timeOnScale(milliseconds: number, span: number): string {
  if (span < 600_000) return clock.format(milliseconds);
  const date = span > 43_200_000 ? `${monthDay.format(milliseconds)} ` : "";
  return date + minute.format(milliseconds);
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(1, Math.round(milliseconds / 1000));
  if (seconds < 100) return `${seconds} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}
