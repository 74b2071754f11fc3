/** Where points are on the screen: the vertex shader's placement, for the pointer and for marks. */

import { polygonContains } from "d3-polygon";
import { Vector3 } from "three";
import type { ViewName } from "../api/types";
import { homeMatrix, pullIn } from "../model/home";
import { ANOMALY, HIDDEN } from "../model/table";
import { homes, table } from "../state/cloud";
import { pullingIn } from "../state/view";
import type { Pixel, Rig } from "./rig";

const REACH_PIXELS = 10;
/** An anomaly is drawn larger and on top, so it wins over a point that is a little nearer. */
const ANOMALY_PIXELS = 5;

export type Locator = (coordinates: ArrayLike<number>, offset?: number) => Pixel | null;

export function locator(view: ViewName, rig: Rig): Locator {
  const home = homes[view].value;
  if (!home) return () => null;
  const matrix = homeMatrix(home);
  const pulling = pullingIn.value;
  const world = new Vector3();
  return (coordinates, offset = 0) => {
    world.set(coordinates[offset], coordinates[offset + 1], coordinates[offset + 2] ?? 0);
    world.applyMatrix4(matrix);
    return rig.toScreen(pulling ? pullIn(world, home.raised) : world);
  };
}

export function pointAt(
  view: ViewName,
  rig: Rig,
  [x, y]: Pixel,
  reach = REACH_PIXELS,
): number | null {
  const locate = locator(view, rig);
  const positions = table[view];
  let best = null;
  let nearest = reach;
  for (let slot = 0; slot < table.size; slot++) {
    const pixel = table.flags[slot] & HIDDEN ? null : locate(positions, slot * 3);
    if (!pixel || Math.abs(pixel[0] - x) > reach + ANOMALY_PIXELS) continue;
    const bonus = table.flags[slot] & ANOMALY ? ANOMALY_PIXELS : 0;
    const distance = Math.hypot(pixel[0] - x, pixel[1] - y) - bonus;
    if (distance < nearest) [best, nearest] = [slot, distance];
  }
  return best;
}

export function pointsWithin(view: ViewName, rig: Rig, outline: Pixel[]): number[] {
  const locate = locator(view, rig);
  return table.visible().filter((slot) => {
    const pixel = locate(table[view], slot * 3);
    return pixel && polygonContains(outline, pixel);
  });
}
