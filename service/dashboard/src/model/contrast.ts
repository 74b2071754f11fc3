import { quantile, rollups } from "d3-array";
import { type PointTable, type Slots, sample } from "./table";

const SAMPLE = 600;
const BINS = 28;

export interface NumericContrast {
  kind: "numeric";
  /** Medians; null where most values are missing. */
  inside: number | null;
  outside: number | null;
  /** The share of each side in each bin, on one scale. */
  bins: { inside: number[]; outside: number[] };
}

export interface NominalContrast {
  kind: "nominal";
  /** The category that the group has most in excess, and its share on each side. */
  category: string | null;
  inside: number;
  outside: number;
}

/** `separation` runs from 0, for the same distribution on both sides, to 1 for no overlap. */
export type Contrast = { field: string; separation: number } & (NumericContrast | NominalContrast);

/** How each field tells a group from the rest, most telling first. */
export function contrast(table: PointTable, group: Slots, rest: Slots): Contrast[] {
  if (!group.length || !rest.length) return [];
  const sides = [sample(group, SAMPLE), sample(rest, SAMPLE)];
  return [...table.columns]
    .map(([field, column]) => {
      if (column instanceof Float64Array) {
        const [inside, outside] = sides.map((slots) => sortedWithMissingFirst(column, slots));
        return { field, ...compareNumbers(inside, outside) };
      }
      const [inside, outside] = sides.map((slots) => new Map(categoryShares(column, slots)));
      return { field, ...compareCategories(inside, outside, 1 / sides[0].length) };
    })
    .sort((a, b) => b.separation - a.separation);
}

/** Commonest first. */
export function categoryShares(column: (string | null)[], slots: Slots) {
  const shares = rollups(
    slots,
    (members) => members.length / slots.length,
    (slot) => column[slot],
  );
  return shares.sort((a, b) => b[1] - a[1]);
}

function sortedWithMissingFirst(column: Float64Array, slots: Slots): Float64Array {
  return Float64Array.from(slots, (s) => (Number.isNaN(column[s]) ? -Infinity : column[s])).sort();
}

/** The Kolmogorov–Smirnov distance. */
function compareNumbers(inside: Float64Array, outside: Float64Array) {
  let separation = 0;
  for (let i = 0, o = 0; i < inside.length && o < outside.length; ) {
    const value = Math.min(inside[i], outside[o]);
    while (inside[i] <= value) i++;
    while (outside[o] <= value) o++;
    separation = Math.max(separation, Math.abs(i / inside.length - o / outside.length));
  }
  const [ours, theirs] = [inside, outside].map((side) => side.filter(Number.isFinite));
  const ends = [ours, theirs].flatMap((side) =>
    [0.02, 0.98].flatMap((share) => quantile(side, share) ?? []),
  );
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  return {
    kind: "numeric" as const,
    separation,
    inside: ours.length * 2 < inside.length ? null : (quantile(ours, 0.5) ?? null),
    outside: theirs.length * 2 < outside.length ? null : (quantile(theirs, 0.5) ?? null),
    bins: { inside: histogram(ours, low, high), outside: histogram(theirs, low, high) },
  };
}

/** The total variation distance. `once` is the share of a category that one point has. */
function compareCategories(
  inside: Map<string | null, number>,
  outside: Map<string | null, number>,
  once: number,
) {
  const excesses = [...inside].map(([category, share]) => {
    const elsewhere = outside.get(category) ?? 0;
    return { category, inside: share, outside: elsewhere, excess: Math.max(0, share - elsewhere) };
  });
  const { excess: _, ...leader } = excesses.reduce((a, b) => (b.excess > a.excess ? b : a));
  // A category seen once is left out, or a field of unique ids would separate any two groups.
  const separation = excesses.reduce((sum, e) => sum + (e.inside > once ? e.excess : 0), 0);
  return { kind: "nominal" as const, separation, ...leader };
}

/** Values beyond the ends count in the end bins. A wide positive range gets a log scale. */
function histogram(values: Float64Array, low: number, high: number): number[] {
  const spread = (x: number) => (low > 0 && high > 20 * low ? Math.log(Math.max(x, low)) : x);
  const bins = new Array(BINS).fill(0);
  for (const value of values) {
    const position =
      high > low ? (spread(value) - spread(low)) / (spread(high) - spread(low)) : 0.5;
    bins[Math.max(0, Math.min(BINS - 1, Math.floor(position * BINS)))] += 1 / values.length;
  }
  return bins;
}
