/** Takes the live feed onto the map, or holds it back while the viewer has paused. */

import { signal } from "@preact/signals";
import { followFeed } from "../api/feed";
import type { FeedChunk, Missed } from "../api/types";
import { placeHov3 } from "../model/features";
import { MISPLACED, type Slots } from "../model/table";
import { axes, edited, readDragged } from "./axes";
import { added, features, fitViews, frame, table, takeCensus } from "./cloud";
import { applyColours } from "./colour";
import { applyFilters } from "./filter";
import { loadCurrentFrame, placeMisplaced } from "./reframe";
import { connection, status } from "./reports";
import { paused, startAfresh } from "./view";

const MAX_WAITING_VALUES = 2_000_000;
/** A waiting point takes about as much memory as this many values, besides its record. */
const POINT_OVERHEAD = 30;
const CENSUS_MS = 300;
/** Up to this many points, the views are fitted again whenever the cloud has doubled. */
const SETTLED_POINTS = 2_000;

export const waitingPoints = signal(0);
/** Points of the feed that this page never got. With `atLeast`, nobody knows how many more. */
export const missed = signal({ points: 0, atLeast: false });

const waiting: FeedChunk[] = [];
let frameOfLastChunk = "";
let fittedTo = 0;
let censusDue = false;

export function followStream(): Promise<never> {
  return followFeed({
    async onStatus(next) {
      const { stream, store } = status.value ?? next;
      // Another run has taken over the address, and nothing on the page belongs to it.
      if (next.stream !== stream || next.store !== store) return startAfresh();
      if (JSON.stringify(next) !== JSON.stringify(status.value)) status.value = next;
      connection.value = "open";
      if (paused.value || next.state === "waiting") return;
      if (next.frame !== null && next.frame !== frame.value?.id) await loadCurrentFrame();
      for (const chunk of waiting.splice(0)) show(chunk);
      placeMisplaced();
    },
    async onPoints(chunk) {
      if (!chunk.points.length) return;
      if (paused.value || waiting.length) return holdBack(chunk);
      // Points may name a new frame before the status does, and bring values that need it.
      const id = chunk.points[0].frame;
      if (id !== frameOfLastChunk && id !== frame.value?.id) await loadCurrentFrame();
      frameOfLastChunk = id;
      show(chunk);
    },
    onMissed,
    onLost() {
      connection.value = "lost";
    },
  });
}

export function togglePause(): void {
  paused.value = !paused.value;
  if (paused.value) return;
  waitingPoints.value = 0;
  // If the frame changed meanwhile, the next status loads it and then shows what waited.
  if (status.value?.frame === frame.value?.id) for (const chunk of waiting.splice(0)) show(chunk);
}

function onMissed({ points }: Missed): void {
  const before = missed.value;
  missed.value = {
    points: before.points + (points ?? 0),
    atLeast: before.atLeast || points === null,
  };
}

function holdBack(chunk: FeedChunk): void {
  const weight = ({ points, fields, records }: FeedChunk) =>
    points.length * (fields.length + POINT_OVERHEAD + (records?.[0]?.length ?? 0) / 8);
  waiting.push(chunk);
  let excess = waiting.reduce((sum, each) => sum + weight(each), -MAX_WAITING_VALUES);
  while (excess > 0) {
    const [oldest] = waiting.splice(0, 1);
    excess -= weight(oldest);
    onMissed({ chunks: 1, points: oldest.points.length });
  }
  waitingPoints.value = waiting.reduce((sum, each) => sum + each.points.length, 0);
}

function show(chunk: FeedChunk): void {
  const current = frame.value;
  if (!current) return;
  const foreign = chunk.points[0].frame !== current.id;
  if (foreign && !chunk.fields.some((name) => table.columns.has(name))) return;
  const slots = table.add(chunk);
  if (foreign) for (const slot of slots) table.flags[slot] |= MISPLACED;
  takeIn(slots, foreign);
}

/** Brings points that are new to their slots into line with the page, and draws them. */
export function takeIn(slots: Slots, foreign = false): void {
  if (foreign || edited.value) placeHov3(table, slots, features.value, axes.value);
  readDragged(slots);
  applyFilters(slots);
  applyColours(slots);
  added(slots);
  if (!censusDue) setTimeout(settle, CENSUS_MS);
  censusDue = true;
}

function settle(): void {
  censusDue = false;
  takeCensus();
  placeMisplaced();
  if (table.size < fittedTo) fittedTo = 0;
  if (fittedTo < SETTLED_POINTS && table.size >= fittedTo * 2) {
    fitViews(fittedTo < 100);
    fittedTo = table.size;
  }
}
