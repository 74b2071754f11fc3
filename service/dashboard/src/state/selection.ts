/** The one selection that all views share. */

import { batch, effect, signal, untracked } from "@preact/signals";
import { send } from "../api/client";
import type { Trait } from "../api/types";
import { type Neighbour, nearest } from "../model/neighbours";
import { ANOMALY, HIDDEN, SELECTED, type Slots, sample } from "../model/table";
import { changed, features, frame, table } from "./cloud";
import { refilterings } from "./filter";
import { tab } from "./view";

const NEIGHBOURS = 5;
/** The most points, and the most values, from each side of a comparison. */
const COMPARED_POINTS = 600;
const COMPARED_VALUES = 100_000;

export interface Group {
  size: number;
  anomalies: number;
  /** Null until the service has answered. */
  traits: Trait[] | Error | null;
}

export const point = signal<{ slot: number; neighbours: Neighbour[] } | null>(null);
export const group = signal<Group | null>(null);

/** A point that a filter hides stays selected, but counts for nothing while it is hidden. */
export function selectedSlots(): number[] {
  return table.where((slot) => (table.flags[slot] & (SELECTED | HIDDEN)) === SELECTED);
}

function select(slots: Slots, onePoint: typeof point.value = null): void {
  table.mark(SELECTED, slots);
  batch(() => {
    point.value = onePoint;
    group.value = null;
  });
  changed("flags");
}

export function clearSelection(): void {
  select([]);
  if (tab.value === "selection") tab.value = "incidents";
}

export function selectPoint(slot: number): void {
  const metric = frame.value?.distance ?? "euclidean";
  const neighbours = nearest(table, slot, features.value, metric, NEIGHBOURS);
  select([slot, ...neighbours.map((neighbour) => neighbour.slot)], { slot, neighbours });
  tab.value = "selection";
}

export function selectGroup(slots: Slots): void {
  if (slots.length === 0) clearSelection();
  else if (slots.length === 1) selectPoint(slots[0]);
  else {
    select(slots);
    describeGroup();
    tab.value = "selection";
  }
}

/** Where the page holds the anomaly with this id, if it does. */
export function slotOf(id: string): number | null {
  const { flags, ids, size } = table;
  for (let slot = 0; slot < size; slot++)
    if (flags[slot] & ANOMALY && ids[slot] === id) return slot;
  return null;
}

/** Steps through the visible anomalies, from the strongest down. */
export function stepAnomaly(step: 1 | -1): void {
  const ranked = table
    .where((slot) => (table.flags[slot] & (ANOMALY | HIDDEN)) === ANOMALY)
    .sort((a, b) => table.score[b] - table.score[a]);
  const place = ranked.indexOf(point.value?.slot ?? -1);
  const next = ranked.at(place < 0 ? 0 : (place + step) % ranked.length);
  if (next !== undefined) selectPoint(next);
}

export function followFilters(): void {
  effect(() => {
    if (refilterings.value && group.peek()) untracked(describeGroup);
  });
}

async function describeGroup(): Promise<void> {
  const slots = selectedSlots();
  const shown = table.where((slot) => !(table.flags[slot] & (SELECTED | HIDDEN)));
  // A group of all that is shown can only be compared with what is not.
  const rest = shown.length ? shown : table.where((slot) => table.flags[slot] & HIDDEN);
  const anomalies = slots.filter((slot) => table.flags[slot] & ANOMALY).length;
  const asked = { size: slots.length, anomalies, traits: null };
  group.value = asked;
  const most = Math.min(COMPARED_POINTS, Math.ceil(COMPARED_VALUES / table.columns.size));
  const [inside, outside] = [slots, rest].map((side) =>
    sample(side, most).map((slot) => table.values(slot)),
  );
  const traits = await send<Trait[]>("POST", "traits", { inside, outside }).catch((e: Error) => e);
  if (group.value === asked) group.value = { ...asked, traits };
}
