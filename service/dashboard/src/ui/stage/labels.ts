import type { Pixel, Rig } from "../../scene/rig";

/** A label's usual size in rems; its line height, and its gap from what it names, in ems. */
export const LABEL_SIZE = 0.86;
const LINE = 1.35;
const GAP = 0.8;
/** Where a label may go, best first: lines down, and which side, from the preferred 1 to -1. */
const BESIDE = [
  ...[0, -1, 1].flatMap((lines) => [1, -1].map((side) => [lines, side])),
  ...[-1, 1, -2, 2].map((lines) => [lines, 0]),
];
const CENTRED = [0, 0.6, -0.6, 1.25, -1.25].map((lines) => [lines, 0]);

const ruler = document.createElement("canvas").getContext("2d");

interface Box {
  left: number;
  right: number;
  y: number;
}

/**
 * Returns a function that places a text to one side of a pixel, or with side 0 on it: whole, within
 * the view, and clear of the dots if it can. It gives null if earlier texts leave no room.
 */
export function labeller({ width, height }: Rig, dots: Pixel[], size = LABEL_SIZE) {
  const style = getComputedStyle(document.body);
  const em = size * Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
  if (ruler) ruler.font = `600 ${em}px ${style.fontFamily}`;
  const [line, gap] = [LINE * em, GAP * em];
  const taken: Box[] = [];
  const collide = (a: Box, b: Box) =>
    Math.abs(a.y - b.y) < line - 0.5 && a.left < b.right + gap && b.left < a.right + gap;
  const inView = ({ left, right, y }: Box) =>
    left >= 0 && right <= width && y >= line / 2 && y <= height - line / 2;
  const coversDot = ({ left, right, y }: Box) =>
    dots.some((dot) => left < dot[0] && dot[0] < right && Math.abs(dot[1] - y) < gap);
  return (text: string, [x, level]: Pixel, side: -1 | 0 | 1, padding = 0) => {
    if (x < 0 || x > width) return null;
    const length = (ruler?.measureText(text).width ?? text.length * em) + padding * em;
    const free = (side ? BESIDE : CENTRED)
      .map(([lines, turn]) => {
        const centred = Math.max(0, Math.min(width - length, x - length / 2));
        const left = !turn ? centred : turn * side > 0 ? x + gap : x - gap - length;
        return { left, right: left + length, y: level + lines * line };
      })
      .filter((box) => inView(box) && !taken.some((other) => collide(other, box)));
    const box = free.find((spot) => !coversDot(spot)) ?? free.at(0);
    if (!box) return null;
    taken.push(box);
    return { text, x: box.left, y: box.y };
  };
}
