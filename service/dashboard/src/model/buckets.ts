import type { Tick } from "../api/types";

const SHORTEST_SECONDS = 60;
const LONGEST_SECONDS = 3_600;

export interface Bucket {
  start: number;
  end: number;
  /** Means a second. */
  records: number;
  anomalies: number;
  rejects: number;
  quality: number | null;
}

/** The timeline up to `end` in about `count` buckets at most, with its silences filled in. */
export function bucketsOf(ticks: Tick[], end: number, count: number): Bucket[] {
  const covered = (end - ticks[0].time) / 1000;
  const span = Math.min(Math.max(covered, SHORTEST_SECONDS), LONGEST_SECONDS);
  const seconds = Math.ceil(span / count);
  const width = seconds * 1000;
  // Buckets sit on round times, so that their contents do not shift from one poll to the next.
  const first = Math.floor((end - span * 1000) / width) * width;
  const buckets = Array.from({ length: Math.ceil((end - first) / width) }, (_, index): Bucket => {
    const start = first + index * width;
    const stop = Math.min(start + width, end);
    return { start, end: stop, records: 0, anomalies: 0, rejects: 0, quality: null };
  });
  for (const tick of ticks) {
    const bucket = buckets[Math.floor((tick.time - first) / width)];
    if (!bucket || tick.time >= end) continue;
    const length = Math.max(1, (bucket.end - bucket.start) / 1000);
    bucket.records += tick.records / length;
    bucket.anomalies += tick.anomalies / length;
    bucket.rejects += tick.rejects / length;
    bucket.quality = tick.quality ?? bucket.quality;
  }
  return buckets;
}
