/** What the points' colours mean. */

import { signal } from "@preact/signals";
import type { NumericField } from "../api/types";
import { categoryShares } from "../model/contrast";
import { columnOf, scaleOf } from "../model/features";
import { MAX_POINTS, type Slots, sample } from "../model/table";
import { changed, frame, table } from "./cloud";

export const MAX_CATEGORIES = 7;
/** The tint of a missing value, or of a category that has no colour of its own. */
const NEUTRAL = -1;

export type Colouring =
  | { by: "score" }
  | { by: "age" }
  | { by: "number"; field: string; bounds: NumericField }
  | { by: "category"; field: string; categories: string[] };

export const colouring = signal<Colouring>({ by: "score" });
/** For each slot: a place on the ramp from 0 to 1, or the number of a category. */
export const tint = new Float32Array(MAX_POINTS);

export function applyColours(slots: Slots): void {
  const current = colouring.peek();
  if (current.by === "score") {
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
  const current = colouring.value;
  const kept = current.by === "category" && Array.isArray(table.columns.get(current.field));
  if ("field" in current && !kept) colourByField(current.field);
  else colourBy(current);
}
