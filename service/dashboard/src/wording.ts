/** The service's reasons, incidents and frames, as sentences. */

import type { FrameEntry, Incident, Reason } from "./api/types";
import * as format from "./format";
import { CLUSTER_FIELD } from "./model/incidents";
import { frame, labelOf } from "./state/cloud";

const RATE_UNITS = [
  ["a second", 1],
  ["a minute", 60],
  ["an hour", 3_600],
  ["a day", 86_400],
] as const;

export function valueText({ value, usual }: Reason): string {
  return format.apart([value, ...usual])(value);
}

export function usualText({ value, usual, given }: Reason): string {
  const words = usual.map(format.apart([value, ...usual]));
  const listed = typeof usual[0] === "number" ? [...new Set(words)].join(" to ") : words.join(", ");
  const condition = given?.length ? ` given its ${given.map(labelOf).join(", ")}` : "";
  return `usually ${format.clip(listed, 60) || "missing"}${condition}`;
}

/** What the value was and what it usually is. */
export function findingText(reason: Reason): string {
  return `${format.clip(valueText(reason), 40)}, ${usualText(reason)}`;
}

export function reasonText(reason: Reason): string {
  return `${labelOf(reason.field)} is ${findingText(reason)}`;
}

/** One part of a slice. A cluster goes by its name while the frame has it. */
export function conditionText([field, value]: [string, string]): string {
  if (field !== CLUSTER_FIELD) return `${field} is ${value || "missing"}`;
  const cluster = frame.value?.clusters.find(({ id }) => `${id}` === value);
  return `the cluster is ${cluster ? `“${cluster.name}”` : value}`;
}

export function titleOf({ title, slice }: Incident): string {
  const id = slice[CLUSTER_FIELD];
  const named = title.replace(`${CLUSTER_FIELD} is ${id}`, () =>
    conditionText([CLUSTER_FIELD, id]),
  );
  return format.clip(named, 600);
}

/** What an incident's series measures, and what to multiply its figures by to have them so. */
export function unitOf(incident: Incident): { name: string; factor: number; sign: string } {
  const [field = "level"] = Object.keys(incident.fields);
  if (incident.kind === "level") return { name: labelOf(field), factor: 1, sign: "" };
  if (incident.kind !== "rate" && incident.kind !== "records") {
    const rate = Math.max(incident.observed ?? 0, incident.expected ?? 0);
    const [unit, factor] = RATE_UNITS.find(([, seconds]) => rate * seconds >= 2) ?? RATE_UNITS[3];
    return { name: `Records ${unit}`, factor, sign: "" };
  }
  const names = { rate: "Failures", records: "Anomalies" };
  return { name: names[incident.kind], factor: 100, sign: "%" };
}

export function describeFrame({ reason, movement, since }: FrameEntry): string {
  const what = `${reason.charAt(0).toUpperCase()}${reason.slice(1).replace(/\.$/, "")}`;
  const why = since === null ? `${what}.` : `${what}, since ${format.time(since)}.`;
  if (movement?.kref === undefined) return why;
  if (movement.kref === 0) return `${why} The 3D map did not move.`;
  return `${why} A typical point moved ${format.percent(movement.kref)} of the cloud’s radius.`;
}

export function frameNews(entry: FrameEntry, pinned: boolean) {
  const pin = pinned ? " It is pinned, so refits have stopped." : "";
  return { title: "The frame has changed", detail: describeFrame(entry) + pin };
}
