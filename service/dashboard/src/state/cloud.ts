/** The points on the map, the frame that places them, and news of their changes. */

import { computed, signal } from "@preact/signals";
import type { Frame, ViewName } from "../api/types";
import * as format from "../format";
import { featuresOf } from "../model/features";
import { fitHome, type Home, MIX_HOME, stillFits } from "../model/home";
import { shortNames } from "../model/names";
import {
  ANOMALY,
  HIDDEN,
  IN_SUBSET,
  PointTable,
  RECALLED,
  type Slots,
  sample,
} from "../model/table";

const LABEL_LENGTH = 26;
const HOME_SAMPLE = 2_000;
/** Counted back from the newest point, not from now, so that a silent stream does not age. */
const RECENT_MS = 25_000;

export const table = new PointTable();
export const frame = signal<Frame | null>(null);
export const features = computed(() => (frame.value ? featuresOf(frame.value) : []));
export const homes = { kref: signal<Home | null>(null), hov3: signal<Home | null>(null) };

/**
 * What the table holds, and in `seen` how many records that stands for. It is counted at most a
 * few times a second, so the page can follow it.
 */
export const census = signal(emptyCensus());

/** Points bring kept fields with them, so the list can grow between frames. */
const columnCount = computed(() => census.value.held && table.columns.size);
export const fieldNames = computed(() =>
  frame.value && columnCount.value ? [...table.columns.keys()] : [],
);
const labels = computed(() => {
  const names = new Set([...fieldNames.value, ...features.value.map(({ name }) => name)]);
  return shortNames([...names], LABEL_LENGTH);
});

/** A field's or a feature's name, for where there is little room. */
export function labelOf(name: string): string {
  return format.clip(labels.value.get(name) ?? name, 4 * LABEL_LENGTH);
}

export type Drawn = ViewName | "flags" | "tint" | "order";

export interface CloudListener {
  /** Slots `from` up to `to` changed, in these arrays or else in all. */
  onChange(from: number, to: number, arrays?: Drawn[]): void;
  /** Points are about to be placed anew, so this is the moment to note where they are. */
  onBeforeMove(views: ViewName[]): void;
}

export const listeners = new Set<CloudListener>();

/** Counts the changes to points that were already held, for the marks that are drawn over them. */
export const placings = signal(0);

export function changed(...arrays: Drawn[]): void {
  placings.value = placings.peek() + 1;
  for (const listener of listeners) listener.onChange(0, table.size, arrays);
}

export function added(slots: Slots): void {
  const from = slots.reduce((a, b) => Math.min(a, b), table.size);
  const to = slots.reduce((a, b) => Math.max(a, b + 1), from);
  for (const listener of listeners) listener.onChange(from, to);
}

/** Runs `place`, and has the views glide from where the points were to where they then are. */
export function glide(views: ViewName[], place: () => void): void {
  for (const listener of listeners) listener.onBeforeMove(views);
  place();
  changed(...views);
}

/** Frames a view round the visible cloud. Unless forced, a view that still looks well stays put. */
export function goHome(view: ViewName, force: boolean): void {
  const visible = table.visible();
  if (view === "kref" && frame.peek()?.mix && !(table.flags[visible[0]] & IN_SUBSET)) {
    homes.kref.value = MIX_HOME;
    return;
  }
  const ordinary = visible.filter((slot) => !(table.flags[slot] & ANOMALY));
  const slots = sample(ordinary.length * 2 > visible.length ? ordinary : visible, HOME_SAMPLE);
  if (!slots.length) return;
  const old = homes[view].peek() ?? undefined;
  const fresh = fitHome(table[view], slots, view === "kref", old);
  if (force || !old || !stillFits(old, fresh)) homes[view].value = fresh;
}

export function fitViews(force: boolean): void {
  glide(["kref", "hov3"], () => {
    goHome("kref", force);
    goHome("hov3", force);
  });
}

function emptyCensus() {
  const counts = { held: 0, shown: 0, span: 0, recent: 0, recentAnomalies: 0, seen: 0 };
  return { ...counts, shownClusters: new Set<number>() };
}

export function takeCensus(): void {
  const { size, flags, emitted, weight, cluster } = table;
  let newest = 0;
  for (let slot = 0; slot < size; slot++) if (emitted[slot] > newest) newest = emitted[slot];
  const next = { ...emptyCensus(), held: size };
  for (let slot = 0; slot < size; slot++) {
    const waited = flags[slot] & RECALLED ? 0 : newest - emitted[slot];
    next.seen += weight[slot];
    if (waited < RECENT_MS) next.recent++;
    if (!(flags[slot] & HIDDEN)) next.shown++;
    if (!(flags[slot] & (HIDDEN | ANOMALY))) next.shownClusters.add(cluster[slot]);
    if (!(flags[slot] & ANOMALY)) next.span = Math.max(next.span, waited);
    else if (waited < RECENT_MS) next.recentAnomalies++;
  }
  census.value = next;
}
