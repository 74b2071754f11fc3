import * as format from "../../format";
import type { Pixel } from "../../scene/rig";

/** The width of an average letter and the height of a line, in rems. */
const LETTER = 0.48;
const LINE = 1.05;
const GAP = 0.7;
/** Where a label may go, best first: lines down, and whether on the less preferred side. */
const SPOTS = [0, -1, 1].flatMap((lines) => [false, true].map((other) => [lines, other] as const));

interface Box {
  left: number;
  right: number;
  y: number;
}

/**
 * Returns a function that places a name beside a pixel, clear of the dots if it can. It gives null
 * if earlier names leave no room.
 */
export function labeller(width: number, dots: Pixel[]) {
  const rem = Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
  const taken: Box[] = [];
  const collide = (a: Box, b: Box) =>
    Math.abs(a.y - b.y) < LINE * rem - 0.5 && a.left < b.right && b.left < a.right;
  const coversDot = ({ left, right, y }: Box) =>
    dots.some((dot) => left < dot[0] && dot[0] < right && Math.abs(dot[1] - y) < GAP * rem);
  return (name: string, [x, level]: Pixel, preferLeft: boolean) => {
    const text = format.fieldLabel(name);
    const length = (text.length * LETTER + GAP) * rem;
    const free = SPOTS.map(([lines, otherSide]) => {
      const [left, right] = preferLeft !== otherSide ? [x - length, x] : [x, x + length];
      return { left, right, y: level + lines * LINE * rem };
    }).filter((box) => box.left >= 0 && box.right <= width && !taken.some((t) => collide(t, box)));
    const box = free.find((spot) => !coversDot(spot)) ?? free.at(0);
    if (!box) return null;
    taken.push(box);
    const toLeft = box.left < x;
    return { text, x: x + (toLeft ? -GAP : GAP) * rem, y: box.y, anchor: toLeft ? "end" : "start" };
  };
}
