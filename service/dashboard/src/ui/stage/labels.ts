import * as format from "../../format";
import type { Pixel } from "../../scene/rig";

/** The width of an average letter and the height of a line, in rems. */
const LETTER = 0.48;
const LINE = 1.05;
const GAP = 0.7;
/** Where a label may go, best first: lines down, and whether on the less preferred side. */
const SPOTS = [0, -1, 1].flatMap((lines) => [false, true].map((other) => [lines, other] as const));

/** Returns a function that places a name beside a pixel, or gives null if earlier ones are there. */
export function labeller(width: number) {
  const rem = Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
  const taken: { left: number; right: number; y: number }[] = [];
  return (name: string, [x, level]: Pixel, preferLeft: boolean) => {
    const text = format.fieldLabel(name);
    const length = (text.length * LETTER + GAP) * rem;
    for (const [lines, otherSide] of SPOTS) {
      const toLeft = preferLeft !== otherSide;
      const y = level + lines * LINE * rem;
      const [left, right] = toLeft ? [x - length, x] : [x, x + length];
      const collides = taken.some(
        (box) => Math.abs(box.y - y) < LINE * rem - 0.5 && box.left < right && left < box.right,
      );
      if (collides || left < 0 || right > width) continue;
      taken.push({ left, right, y });
      return { text, x: x + (toLeft ? -GAP : GAP) * rem, y, anchor: toLeft ? "end" : "start" };
    }
    return null;
  };
}
