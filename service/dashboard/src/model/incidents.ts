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

/** Records that have no time are counted instead, and a file's ids are that count. */
export function covers(incident: Incident, id: string, ts = NaN): boolean {
  const time = Number.isNaN(ts) ? Number(id) : ts;
  return (
    (time >= incident.start && time <= incident.end) || incident.points.some((p) => p.id === id)
  );
}
