import type { Incident, Point } from "../api/types";

/** Open alerts, then open notices, then the rest, each newest first. */
export function byUrgency(incidents: Incident[]): Incident[] {
  const urgency = (one: Incident) => (one.ongoing ? (one.severity === "alert" ? 2 : 1) : 0);
  return incidents.toSorted((a, b) => urgency(b) - urgency(a) || b.id - a.id);
}

/** The fields to blame with how many records show each, the chief first. */
export function leadersOf(incident: Incident): [string, number][] {
  return Object.entries(incident.fields);
}

/** Its examples: those that its leading field led, then the others, each strongest first. */
export function examplesOf(incident: Incident): Point[] {
  const leader = leadersOf(incident).at(0)?.[0];
  const typical = ({ why }: Point) => Number(why?.[0].field === leader);
  return incident.points.toSorted((a, b) => typical(b) - typical(a) || b.score - a.score);
}

/** Whether a flagged record is the incident's. One with no time must be among its examples. */
export function covers(incident: Incident, id: string, ts = NaN): boolean {
  const during = incident.points.length > 0 && ts >= incident.start && ts <= incident.end;
  return during || incident.points.some((p) => p.id === id);
}
