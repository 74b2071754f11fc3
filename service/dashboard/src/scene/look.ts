/** The uniforms that follow from the page's state: colours, sizes and emphasis. */

import { rgb } from "d3-color";
import { MathUtils, Vector3 } from "three";
import { census } from "../state/cloud";
import { colouring } from "../state/colour";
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

export function currentLook() {
  const { held, shown, oldest, newest } = census.value;
  const palette = paletteFor(dark.value);
  // From a hundred points to the most there can be, dots get smaller and fainter.
  const crowding = MathUtils.clamp(Math.log10(Math.max(shown, 1) / 100) / 3.3, 0, 1);
  return {
    ramp: palette.ramp.map(vector),
    categories: palette.categories.map(vector),
    neutral: vector(palette.neutral),
    alarm: vector(palette.anomaly),
    mode: COLOUR_MODES[colouring.value.by],
    size: 8 * 0.22 ** crowding,
    opacity: MathUtils.lerp(0.95, 0.55, crowding),
    dimming: group.value?.size ? 1 : 0,
    fading: MathUtils.smoothstep(newest - oldest, NO_FADE_MS, FULL_FADE_MS),
    held: Math.max(held, 1),
    pulling: pullingIn.value ? 1 : 0,
  };
}
