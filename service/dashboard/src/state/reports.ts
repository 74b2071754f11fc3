/** What the service says about the whole stream, asked for every few seconds. */

import { batch, computed, signal } from "@preact/signals";
import { get, request, sleep } from "../api/client";
import type { FrameHistory, Incident, Point, Quality, Stats, Status, Tick } from "../api/types";
import { byUrgency } from "../model/incidents";

const POLL_MS = 2_000;
const RATE_SECONDS = 5;
const IDLE_MS = 10_000;

export const status = signal<Status | null>(null);
export const connection = signal<"connecting" | "open" | "lost">("connecting");
export const stats = signal<Stats | null>(null);
export const quality = signal<Quality | null>(null);
export const incidents = signal<Incident[]>([]);
export const recentAnomalies = signal<Point[]>([]);
export const timeline = signal<Tick[]>([]);
export const history = signal<FrameHistory | null>(null);
/** The service's time at the last poll. The viewer's clock may be far from it. */
export const now = signal(Date.now());

export const isFile = computed(() => status.value?.file ?? false);
export const lastTraffic = computed(() => timeline.value.at(-1)?.time ?? null);
export const idle = computed(() => isFile.value || now.value - (lastTraffic.value ?? 0) > IDLE_MS);

export function isOngoing(incident: Incident): boolean {
  return incident.ongoing && !isFile.value;
}

/** Records a second, over the last few seconds that are complete. */
export const rate = computed(() => {
  const end = lastTraffic.value;
  if (end === null || idle.value) return 0;
  const start = Math.max(end - RATE_SECONDS * 1000, timeline.value[0].time);
  const ticks = timeline.value.filter((tick) => tick.time >= start && tick.time < end);
  return ticks.reduce((sum, tick) => sum + tick.records, 0) / Math.max(1, (end - start) / 1000);
});

async function poll(): Promise<void> {
  const [totals, anomalies, ticks, frames, measured] = await Promise.all([
    request("stats"),
    get<{ incidents: Incident[]; recent: Point[] }>("anomalies"),
    get<Tick[]>("timeline"),
    get<FrameHistory>("frames"),
    // A new frame has no quality until it has been measured.
    status.peek()?.frame ? get<Quality>("quality").catch(() => null) : null,
  ]);
  const newStats: Stats = await totals.json();
  batch(() => {
    now.value = Date.parse(totals.headers.get("Date") ?? "") || Date.now();
    stats.value = newStats;
    incidents.value = byUrgency(anomalies.incidents);
    recentAnomalies.value = anomalies.recent;
    timeline.value = ticks;
    history.value = frames;
    quality.value = measured;
  });
}

export async function followReports(): Promise<never> {
  for (;;) {
    const due = connection.peek() === "open" && !document.hidden;
    // The status already says why the service cannot answer; the last figures stay up.
    if (due) await poll().catch((error) => console.warn("No reports:", String(error)));
    await sleep(due ? POLL_MS : 100);
  }
}
