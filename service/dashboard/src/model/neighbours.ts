import type { Frame } from "../api/types";
import { distances, type Feature } from "./features";
import type { PointTable } from "./table";

export interface Neighbour {
  slot: number;
  distance: number;
  /** The field in which the two differ most; null if they are the same in all. */
  differsIn: string | null;
}

/** The held points most like this one in all the fields, which a view can only approximate. */
export function nearest(
  table: PointTable,
  slot: number,
  features: Feature[],
  metric: Frame["distance"],
  count: number,
): Neighbour[] {
  const others = table.where((other) => other !== slot);
  const own = features.map((feature) => feature.read(table, [slot])[0]);
  const [apart] = distances(table, others, features, [own], metric);
  let best: { slot: number; distance: number }[] = [];
  apart.forEach((distance, i) => {
    if (best.length === count && distance >= best[count - 1].distance) return;
    best = [...best, { slot: others[i], distance }];
    best = best.sort((a, b) => a.distance - b.distance).slice(0, count);
  });
  return best.map((neighbour) => {
    const gaps = features.map((f, i) => Math.abs(f.read(table, [neighbour.slot])[0] - own[i]));
    const widest = Math.max(...gaps);
    return { ...neighbour, differsIn: widest > 0 ? features[gaps.indexOf(widest)].field : null };
  });
}
