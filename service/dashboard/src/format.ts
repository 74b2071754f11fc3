/** Numbers, times and users' text, as the page shows them. */

import type { Value } from "./api/types";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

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
  const size = Math.abs(value);
  if (size >= 1e15 || (size < 1e-4 && size > 0)) return value.toExponential(2);
  return size >= 1000 ? whole.format(value) : significant.format(value + 0);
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

/** A dotted path says most at its end, so that is the part that stays. */
export function fieldLabel(name: string, length = 26): string {
  return plain(name.length > length ? `…${name.slice(1 - length)}` : name);
}

/** The date is added unless it is today's. */
export function time(milliseconds: number): string {
  const date = new Date(milliseconds);
  if (Number.isNaN(date.getTime())) return String(milliseconds);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock.format(date) : `${day.format(date)} ${clock.format(date)}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(1, Math.round(milliseconds / 1000));
  if (seconds < 100) return `${seconds} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}
