/** The uniforms that follow from the page's state: colours, sizes and emphasis. */

import { rgb } from "d3-color";
import { MathUtils, Vector3 } from "three";
import { LIT, MAX_POINTS, SELECTED } from "../model/table";
import { census } from "../state/cloud";
import { colouring } from "../state/colour";
import { litSlots } from "../state/incident";
import { group } from "../state/selection";
import { dark, pullingIn } from "../state/view";
import { paletteFor } from "./palette";
import { COLOUR_MODES } from "./shaders";

/** Points that came within this long of each other, as a file's do, are all equally new. */
const NO_FADE_MS = 15_000;
const FULL_FADE_MS = 60_000;

function vector(colour: string): Vector3 {
  const { r, g, b } = rgb(colour);
  return new Vector3(r, g, b).divideScalar(255);
}

function crowdingOf(count: number, few: number, many: number): number {
  return MathUtils.clamp(Math.log(count / few) / Math.log(many / few), 0, 1);
}

export function currentLook() {
  const { held, shown, span, recent, recentAnomalies } = census.value;
  const palette = paletteFor(dark.value);
  // From a hundred points to the most there can be, dots get smaller and fainter.
  const crowding = crowdingOf(shown, 100, MAX_POINTS);
  const rings = Math.max(recentAnomalies, group.value?.anomalies ?? 0, litSlots.value.length);
  // A group that the viewer has drawn comes before the open incident.
  const emphasis = group.value?.size ? SELECTED : litSlots.value.length ? LIT | SELECTED : 0;
  return {
    ramp: palette.ramp.map(vector),
    categories: palette.categories.map(vector),
    neutral: vector(palette.neutral),
    alarm: vector(palette.anomaly),
    mode: COLOUR_MODES[colouring.value.by],
    size: 8 * 0.22 ** crowding,
    ringSize: MathUtils.lerp(12, 6, crowdingOf(rings, 15, 1_500)),
    opacity: MathUtils.lerp(0.95, 0.55, crowding),
    emphasis,
    fading: MathUtils.smoothstep(span, NO_FADE_MS, FULL_FADE_MS),
    recent,
    held: Math.max(held, 1),
    pulling: pullingIn.value ? 1 : 0,
  };
}
