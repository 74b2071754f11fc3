import type { Incident, Point } from "../api/types";

/** Its fields with how many anomalies each led, most first. */
export function leadersOf(incident: Incident): [string, number][] {
  return Object.entries(incident.fields).sort((a, b) => b[1] - a[1]);
}

/** Its examples: those that its leading field led, then the others, each strongest first. */
export function examplesOf(incident: Incident): Point[] {
  const leader = leadersOf(incident).at(0)?.[0];
  const typical = ({ why }: Point) => Number(why?.[0].field === leader);
  return incident.points.toSorted((a, b) => typical(b) - typical(a) || b.score - a.score);
}

/** A record that has no time is known to belong only if it is one of the examples. */
export function covers(incident: Incident, id: string, ts = NaN): boolean {
  return (ts >= incident.start && ts <= incident.end) || incident.points.some((p) => p.id === id);
}
