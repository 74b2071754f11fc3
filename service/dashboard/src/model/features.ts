/** A frame's features, as `kref.projection` makes them, for dragging axes and finding neighbours. */

import type { Axis, Frame, Kind, NominalField, NumericField } from "../api/types";
import type { PointTable, Slots } from "./table";

const OVERSHOOT = 0.1;

export interface Feature {
  name: string;
  field: string;
  /** The feature of each of these points. */
  read(table: PointTable, slots: Slots): Float64Array;
}

/** The column that a field's feature is made of. */
export const columnOf = (field: NumericField) => field.name + (field.scaled ? ".scaled" : "");

/** The columns that the feed has under a frame. */
export function columnsOf(frame: Frame): Map<string, Kind> {
  const kinds = new Map<string, Kind>();
  for (const field of frame.fields) {
    kinds.set(field.name, field.kind);
    if (field.kind === "numeric") kinds.set(columnOf(field), "numeric");
  }
  for (const { name } of frame.groups?.by ?? []) kinds.set(name, "nominal");
  return kinds;
}

export function featuresOf(frame: Frame): Feature[] {
  return frame.fields.flatMap((field) =>
    field.kind === "numeric" ? numericFeature(field) : nominalFeatures(field),
  );
}

/** Takes the field's bounds to 0 and 1. */
export function scaleOf({ low, high, warp }: NumericField): (value: number) => number {
  if (low === high) return () => 0;
  const spread = (x: number) => (warp ? Math.asinh((x - warp.origin) / warp.knee) : x);
  const start = spread(low);
  const span = spread(high) - start;
  return (value) => (spread(value) - start) / span;
}

function numericFeature(field: NumericField): Feature {
  const scale = scaleOf(field);
  const read = (table: PointTable, slots: Slots) => {
    const column = table.columns.get(columnOf(field)) as Float64Array;
    const features = new Float64Array(slots.length);
    for (let i = 0; i < slots.length; i++) {
      const value = column[slots[i]];
      features[i] = Number.isNaN(value) ? field.missing : compress(scale(value));
    }
    return features;
  };
  return { name: field.name, field: field.name, read };
}

function compress(scaled: number): number {
  if (scaled >= 0 && scaled <= 1) return scaled;
  const bound = scaled < 0 ? 0 : 1;
  const excess = scaled - bound;
  return bound + Math.sign(excess) * OVERSHOOT * Math.log1p(Math.abs(excess) / OVERSHOOT);
}

function nominalFeatures(field: NominalField): Feature[] {
  const known = new Map<string | null, number[]>(Object.entries(field.categories));
  known.set(null, field.missing);
  return field.features.map((name, position) => {
    const read = (table: PointTable, slots: Slots) => {
      const column = table.columns.get(field.name) as (string | null)[];
      const features = new Float64Array(slots.length);
      for (let i = 0; i < slots.length; i++) {
        features[i] = (known.get(column[slots[i]]) ?? field.other)[position];
      }
      return features;
    };
    return { name, field: field.name, read };
  });
}

/** The distance from each point to each target. */
export function distances(
  table: PointTable,
  slots: Slots,
  features: Feature[],
  targets: number[][],
  metric: Frame["distance"],
): Float64Array[] {
  const euclidean = metric === "euclidean";
  const sums = targets.map(() => new Float64Array(slots.length));
  features.forEach((feature, position) => {
    const values = feature.read(table, slots);
    sums.forEach((sum, target) => {
      const coordinate = targets[target][position];
      for (let i = 0; i < values.length; i++) {
        const gap = values[i] - coordinate;
        sum[i] += euclidean ? gap * gap : Math.abs(gap);
      }
    });
  });
  return euclidean ? sums.map((sum) => sum.map(Math.sqrt)) : sums;
}

export function placeHov3(table: PointTable, slots: Slots, features: Feature[], axes: Axis[]) {
  for (const slot of slots) table.hov3.fill(0, slot * 3, slot * 3 + 2);
  features.forEach((feature, position) => {
    shiftHov3(table, slots, feature.read(table, slots), axes[position]);
  });
}

/** Adds one feature's pull, which is all that changes when one axis moves by `[x, y]`. */
export function shiftHov3(table: PointTable, slots: Slots, values: Float64Array, [x, y]: Axis) {
  const { hov3 } = table;
  for (let i = 0; i < slots.length; i++) {
    const at = slots[i] * 3;
    hov3[at] += values[i] * x;
    hov3[at + 1] += values[i] * y;
  }
}
