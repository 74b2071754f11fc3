/** Which points are shown: those that pass every filter and, in a subset, belong to it. */

import { signal } from "@preact/signals";
import { ANOMALY, HIDDEN, IN_SUBSET, type Slots } from "../model/table";
import { changed, fitViews, table, takeCensus } from "./cloud";

export type Filter =
  { field: string; low: number; high: number } | { field: string; category: string | null };

export const filters = signal<Filter[]>([]);
export const anomaliesOnly = signal(false);
export const inSubset = signal(false);
/** Counts the changes in what is hidden. */
export const refilterings = signal(0);

export function applyFilters(slots: Slots): void {
  const required = (inSubset.peek() ? IN_SUBSET : 0) | (anomaliesOnly.peek() ? ANOMALY : 0);
  const tests = filters.peek().map((filter) => {
    const column = table.columns.get(filter.field) ?? [];
    if ("category" in filter) return (slot: number) => column[slot] === filter.category;
    const numbers = column as Float64Array;
    return (slot: number) => numbers[slot] >= filter.low && numbers[slot] <= filter.high;
  });
  for (const slot of slots) {
    const shown = (table.flags[slot] & required) === required && tests.every((test) => test(slot));
    table.flags[slot] = shown ? table.flags[slot] & ~HIDDEN : table.flags[slot] | HIDDEN;
  }
}

function refilter(): void {
  applyFilters(table.where());
  changed("flags");
  takeCensus();
  refilterings.value = refilterings.peek() + 1;
}

/** A field has one filter at most. */
export function addFilter(filter: Filter): void {
  filters.value = [...filters.value.filter(({ field }) => field !== filter.field), filter];
  refilter();
}

export function keepFilters(test: (filter: Filter) => boolean): void {
  filters.value = filters.value.filter(test);
  refilter();
}

export function showAnomaliesOnly(only: boolean): void {
  anomaliesOnly.value = only;
  refilter();
}

/** Shows these points alone, filling the views, or with null shows all again. */
export function setSubset(slots: Slots | null): void {
  table.mark(IN_SUBSET, slots ?? []);
  inSubset.value = slots !== null;
  refilter();
  fitViews(true);
}
