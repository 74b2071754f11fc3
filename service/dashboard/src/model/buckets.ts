import type { Tick } from "../api/types";

const SHORTEST_MS = 60_000;
/** A bucket's length in seconds. Each holds a whole number of the ticks that are no longer. */
const LENGTHS = [1, 2, 4, 10, 30, 60, 120, 600, 1200, 3600, 7200, 14_400, 28_800];

export interface Bucket {
  start: number;
  end: number;
  /** Means a second. */
  records: number;
  anomalies: number;
  rejects: number;
}

/** Up to `longest` ms of the timeline, in about `count` buckets at most, silences included. */
export function bucketsOf(all: Tick[], end: number, longest: number, count: number): Bucket[] {
  const span = Math.min(Math.max(end - all[0].time, SHORTEST_MS), longest);
  const ticks = all.filter(({ time }) => time >= end - span && time < end);
  const least = Math.max(span / 1000 / count, ticks[0]?.seconds ?? 0);
  const width = 1000 * (LENGTHS.find((seconds) => seconds >= least) ?? least);
  // Buckets sit on round times, so that their contents do not shift from one poll to the next.
  const first = Math.floor((end - span) / width) * width;
  const buckets = Array.from({ length: Math.ceil((end - first) / width) }, (_, index): Bucket => {
    const start = first + index * width;
    return { start, end: Math.min(start + width, end), records: 0, anomalies: 0, rejects: 0 };
  });
  for (const tick of all) {
    const bucket = buckets[Math.floor((tick.time - first) / width)];
    if (!bucket || tick.time >= end) continue;
    const length = Math.max(1, (bucket.end - bucket.start) / 1000);
    bucket.records += tick.records / length;
    bucket.anomalies += tick.anomalies / length;
    bucket.rejects += tick.rejects / length;
  }
  return buckets;
}
