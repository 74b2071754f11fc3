/** The one selection that all views share. */

import { batch, computed, signal } from "@preact/signals";
import type { Incident } from "../api/types";
import { type Contrast, contrast } from "../model/contrast";
import { covers } from "../model/incidents";
import { type Neighbour, nearest } from "../model/neighbours";
import { ANOMALY, HIDDEN, SELECTED, type Slots } from "../model/table";
import { changed, features, frame, table } from "./cloud";
import { tab } from "./view";

const NEIGHBOURS = 5;

export interface Group {
  size: number;
  anomalies: number;
  contrasts: Contrast[];
  /** The id of the incident whose points these are. */
  incident: number | null;
}

export const point = signal<{ slot: number; neighbours: Neighbour[] } | null>(null);
export const group = signal<Group | null>(null);
export const openIncident = computed(() => group.value?.incident ?? null);

export function selectedSlots(): number[] {
  return table.where((slot) => table.flags[slot] & SELECTED);
}

function select(slots: Slots, onePoint: typeof point.value, many: Group | null): void {
  table.mark(SELECTED, slots);
  batch(() => {
    point.value = onePoint;
    group.value = many;
  });
  changed("flags");
}

export function clearSelection(): void {
  select([], null, null);
  if (tab.value === "selection") tab.value = "incidents";
}

export function selectPoint(slot: number): void {
  const metric = frame.value?.distance ?? "euclidean";
  const neighbours = nearest(table, slot, features.value, metric, NEIGHBOURS);
  select([slot, ...neighbours.map((neighbour) => neighbour.slot)], { slot, neighbours }, null);
  tab.value = "selection";
}

export function selectGroup(slots: Slots): void {
  if (slots.length === 0) clearSelection();
  else if (slots.length === 1) selectPoint(slots[0]);
  else {
    // A group of all that is shown can only be compared with what is not.
    const excluded = slots.length < table.visible().length ? HIDDEN : 0;
    select(slots, null, describe(slots, excluded, null));
    tab.value = "selection";
  }
}

/** Selects the incident's anomalies that the page holds, and compares them with ordinary points. */
export function selectIncident(incident: Incident): void {
  const { flags, ids, ts } = table;
  const slots = table.where((s) => flags[s] & ANOMALY && covers(incident, ids[s], ts[s]));
  select(slots, null, describe(slots, ANOMALY, incident.id));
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

/** The group is compared with every other point that has none of the `excluded` flags. */
function describe(slots: Slots, excluded: number, incident: number | null): Group {
  const members = new Set(slots);
  const rest = table.where((slot) => !(table.flags[slot] & excluded) && !members.has(slot));
  return {
    size: slots.length,
    anomalies: slots.filter((slot) => table.flags[slot] & ANOMALY).length,
    contrasts: contrast(table, slots, rest),
    incident,
  };
}
