/** What the service says about the whole stream, asked for every few seconds. */

import { batch, computed, signal } from "@preact/signals";
import { get, request, sleep } from "../api/client";
import type {
  FrameHistory,
  Incident,
  IncidentPage,
  Point,
  Quality,
  Stats,
  Status,
  Tick,
} from "../api/types";
import { byUrgency } from "../model/incidents";

const POLL_MS = 2_000;
const RATE_SECONDS = 5;
const MOST_TICKS = 4_000;
const FIRST_PAGE = 50;
const IDLE_MS = 10_000;

export const status = signal<Status | null>(null);
export const connection = signal<"connecting" | "open" | "lost">("connecting");
export const stats = signal<Stats | null>(null);
export const quality = signal<Quality | null>(null);
/** Those that are open and the latest closed ones, and any that the viewer has paged back to. */
const known = signal<ReadonlyMap<number, Incident>>(new Map());
export const incidents = computed(() => byUrgency([...known.value.values()]));
/** Null until the service has been asked. */
export const hasEarlier = signal<boolean | null>(null);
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

export function isRinging(incident: Incident): boolean {
  return isOngoing(incident) && incident.severity === "alert";
}

export function learnOf(fresh: Incident[]): void {
  known.value = new Map([...known.value, ...fresh.map((one) => [one.id, one] as const)]);
}

let pagedTo: number | null = null;

export async function loadEarlier(limit: number): Promise<void> {
  const before = pagedTo === null ? "" : `&before=${pagedTo}`;
  const page = await get<IncidentPage>(`incidents?limit=${limit}${before}`);
  learnOf(page.incidents);
  pagedTo = page.next ?? pagedTo;
  hasEarlier.value = page.next !== null;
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
  // Only the newest ticks are asked for, until so many have piled up that a fresh start is smaller.
  const held = timeline.value.length < MOST_TICKS ? timeline.value : [];
  const since = held.at(-1)?.time ?? 0;
  const [totals, anomalies, ticks, frames, measured] = await Promise.all([
    request("stats"),
    get<{ incidents: Incident[]; recent: Point[] }>("anomalies"),
    get<Tick[]>(`timeline?since=${since}`),
    get<FrameHistory>("frames"),
    // A new frame has no quality until it has been measured.
    status.peek()?.frame ? get<Quality>("quality").catch(() => null) : null,
  ]);
  const newStats: Stats = await totals.json();
  batch(() => {
    now.value = Date.parse(totals.headers.get("Date") ?? "") || Date.now();
    stats.value = newStats;
    // One that is no longer listed is no longer open, and the viewer can page back to it.
    known.value = new Map([...known.value].filter(([, one]) => !one.ongoing));
    learnOf(anomalies.incidents);
    recentAnomalies.value = anomalies.recent;
    timeline.value = [...held.filter(({ time }) => time < since), ...ticks];
    history.value = frames;
    quality.value = measured;
  });
  if (hasEarlier.value === null) await loadEarlier(FIRST_PAGE);
}

export async function followReports(): Promise<never> {
  for (;;) {
    const due = connection.peek() === "open" && !document.hidden;
    // The status already says why the service cannot answer; the last figures stay up.
    if (due) await poll().catch((error) => console.warn("No reports:", String(error)));
    await sleep(due ? POLL_MS : 100);
  }
}
