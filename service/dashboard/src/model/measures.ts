/** HOV³ axes from a statistic of each feature, and how true a view with them is. */

import { deviation, mean, median, variance } from "d3-array";
import type { Axis } from "../api/types";
import { distances, type Feature } from "./features";
import type { PointTable, Slots } from "./table";

export const MEASURES = {
  none: { label: "None", of: () => 1 },
  std: { label: "Standard deviation", of: deviation },
  variance: { label: "Variance", of: variance },
  mean: { label: "Mean", of: mean },
  median: { label: "Median", of: median },
} satisfies Record<string, { label: string; of(values: Float64Array): number | undefined }>;

export type Measure = keyof typeof MEASURES;

export function evenAxes(count: number): Axis[] {
  return Array.from({ length: count }, (_, position) => {
    const angle = (2 * Math.PI * (position + 1)) / count;
    return [Math.cos(angle), Math.sin(angle)];
  });
}

/** Each axis times its feature's measure to a power. The largest measure counts as 1. */
export function weigh(axes: Axis[], values: Float64Array[], measure: Measure, power: number) {
  const weights = values.map((column) => MEASURES[measure].of(column) ?? 0);
  const largest = Math.max(...weights.map(Math.abs)) || 1;
  return axes.map(([x, y], position): Axis => {
    // A negative measure has no fractional power, so there it only keeps its sign.
    const sign = power % 2 === 0 ? 1 : Math.sign(weights[position]);
    const weight = sign * Math.abs(weights[position] / largest) ** power;
    return [x * weight, y * weight];
  });
}

/**
 * Returns a function that gives the Pearson quality of the HOV³ view under some axes. Like the
 * service, it measures this view by Euclidean distance, whichever the frame uses for kRef.
 */
export function qualityGauge(
  table: PointTable,
  slots: Slots,
  features: Feature[],
): (axes: Axis[]) => number | null {
  const values = features.map((feature) => feature.read(table, slots));
  const records = slots.map((_, i) => values.map((column) => column[i]));
  const truth = distances(table, slots, features, records, "euclidean");
  return (axes) => {
    const [xs, ys] = [0, 1].map((side) =>
      records.map((record) => record.reduce((sum, value, j) => sum + value * axes[j][side], 0)),
    );
    // This runs for every frame of a drag, so it keeps sums and builds no list of pairs.
    let [pairs, t, d, tt, dd, td] = [0, 0, 0, 0, 0, 0];
    for (let i = 0; i < records.length; i++) {
      for (let j = 0; j < i; j++) {
        const real = truth[i][j];
        const drawn = Math.sqrt((xs[i] - xs[j]) ** 2 + (ys[i] - ys[j]) ** 2);
        pairs++;
        t += real;
        d += drawn;
        tt += real * real;
        dd += drawn * drawn;
        td += real * drawn;
      }
    }
    const spread = Math.sqrt((pairs * tt - t * t) * (pairs * dd - d * d));
    return spread > 0 ? (pairs * td - t * d) / spread : null;
  };
}
