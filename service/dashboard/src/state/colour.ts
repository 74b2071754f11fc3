/** What the points' colours mean. */

import { signal } from "@preact/signals";
import { range } from "d3-array";
import type { NumericField } from "../api/types";
import { columnOf, scaleOf } from "../model/features";
import { categoryShares, MAX_POINTS, type Slots, sample } from "../model/table";
import { changed, frame, table } from "./cloud";

export const MAX_CATEGORIES = 10;
/** The tint of a missing value, or of a category that has no colour of its own. */
const NEUTRAL = -1;

export type Colouring =
  | { by: "score" }
  | { by: "age" }
  | { by: "cluster" }
  | { by: "number"; field: string; bounds: NumericField }
  | { by: "category"; field: string; categories: string[] };

export const colouring = signal<Colouring>({ by: "score" });
/** For each slot: a place on the ramp from 0 to 1, or the number of a category. */
export const tint = new Float32Array(MAX_POINTS);

/** The number of each cluster's colour, which it keeps over refits. */
export const clusterColours = signal<ReadonlyMap<number, number>>(new Map());
/** Until the viewer chooses, the map is coloured by cluster if it has any. */
let chosen = false;

export function applyColours(slots: Slots): void {
  const current = colouring.peek();
  if (current.by === "cluster") {
    const colours = clusterColours.peek();
    for (const slot of slots) tint[slot] = colours.get(table.cluster[slot]) ?? NEUTRAL;
  } else if (current.by === "score") {
    const threshold = frame.peek()?.baseline.threshold || 1;
    for (const slot of slots) tint[slot] = Math.max(0, table.score[slot] / threshold);
  } else if (current.by === "number") {
    const column = table.columns.get(current.field) as Float64Array;
    const { low, high } = current.bounds;
    const scale =
      low < high ? scaleOf(current.bounds) : (x: number) => (Math.sign(x - low) + 1) / 2;
    for (const slot of slots) {
      tint[slot] = Number.isNaN(column[slot]) ? NEUTRAL : Math.max(0, scale(column[slot]));
    }
  } else if (current.by === "category") {
    const column = table.columns.get(current.field) as (string | null)[];
    const categories = [...current.categories];
    for (const slot of slots) {
      const category = column[slot];
      const isNew = category !== null && !categories.includes(category);
      if (isNew && categories.length < MAX_CATEGORIES) categories.push(category);
      tint[slot] = category === null ? NEUTRAL : categories.indexOf(category);
    }
    if (categories.length > current.categories.length) colouring.value = { ...current, categories };
  }
}

export function colourBy(choice: Colouring): void {
  chosen = true;
  paint(choice);
}

function paint(choice: Colouring): void {
  colouring.value = choice;
  applyColours(table.where());
  changed("tint");
}

/** Falls back on the score if the map has no such field. */
export function colourByField(field: string): void {
  const column = table.columns.get(field);
  const numbers = frame.value?.fields.filter((each) => each.kind === "numeric");
  const bounds = numbers?.find((each) => [each.name, columnOf(each)].includes(field));
  if (bounds) colourBy({ by: "number", field: columnOf(bounds), bounds });
  else if (Array.isArray(column)) {
    const categories = categoryShares(column, sample(table.visible(), 10_000))
      .flatMap(([category]) => category ?? [])
      .slice(0, MAX_CATEGORIES);
    colourBy({ by: "category", field, categories });
  } else colourBy({ by: "score" });
}

/** After a change of frame. Categories keep their colours. */
export function recolour(): void {
  const clusters = frame.value?.clusters ?? [];
  const lasting = [...clusterColours.value].filter(([id]) => clusters.some((c) => c.id === id));
  const colours = new Map(lasting);
  const free = range(MAX_CATEGORIES).filter((colour) => !lasting.some(([, c]) => c === colour));
  for (const { id } of clusters) colours.set(id, colours.get(id) ?? free.shift() ?? NEUTRAL);
  clusterColours.value = colours;

  const current = colouring.value;
  const kept = current.by === "category" && Array.isArray(table.columns.get(current.field));
  if ("field" in current && !kept) colourByField(current.field);
  else if (chosen && current.by !== "cluster") paint(current);
  else paint({ by: clusters.length ? "cluster" : "score" });
}
