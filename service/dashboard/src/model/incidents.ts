import type { Incident } from "../api/types";

/** Open alerts, then open notices, then the rest, each newest first. */
export function byUrgency(incidents: Incident[]): Incident[] {
  const urgency = (one: Incident) => (one.ongoing ? (one.severity === "alert" ? 2 : 1) : 0);
  return incidents.toSorted((a, b) => urgency(b) - urgency(a) || b.id - a.id);
}

/** Whether a flagged record may be the incident's. One with no time must be among its examples. */
export function covers(incident: Incident, id: string, ts = NaN): boolean {
  // Its last records may lie in a window that had too few to count as part of it.
  const end = incident.ongoing ? Infinity : incident.end + incident.opened - incident.start;
  const during =
    incident.points.length > 0 && ts >= incident.start && ts <= Math.max(end, incident.end);
  return during || incident.points.some((p) => p.id === id);
}

/** In a slice, this field's value is a cluster's id. */
export const CLUSTER_FIELD = "__cluster";
