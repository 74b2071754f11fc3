import { range } from "d3-array";
import { Vector3 } from "three";
import { ROOM } from "../../model/home";
import type { Rig } from "../../scene/rig";
import { pullingIn } from "../../state/view";

const SEGMENTS = 72;
const SPOKES = 12;

/** Rings round the cloud, to show how it is turned and where its edge is. */
export function Backdrop({
  rig,
  dashed = false,
  level = 0,
}: {
  rig: Rig;
  dashed?: boolean;
  level?: number;
}) {
  const at = (turn: number, reach: number) => {
    const [across, along] = [Math.cos(turn * 2 * Math.PI), Math.sin(turn * 2 * Math.PI)];
    const point = rig.flat ? new Vector3(across, along, 0) : new Vector3(across, 0, along);
    return point
      .multiply(ROOM)
      .multiplyScalar(reach)
      .add(new Vector3(0, level, 0));
  };
  const path = (points: Vector3[]) =>
    points
      .map((point) => rig.toScreen(point))
      .map((pixel, i, all) => (pixel ? `${all[i - 1] ? "L" : "M"}${pixel.join()}` : ""))
      .join("");
  const ring = (reach: number) => path(range(SEGMENTS + 1).map((i) => at(i / SEGMENTS, reach)));
  const spokes = range(SPOKES).map((i) => path([at(i / SPOKES, 1 / 3), at(i / SPOKES, 1)]));
  rig.watch();
  return (
    <svg class="layer backdrop" aria-hidden="true">
      {!rig.flat && <path d={ring(1 / 3) + ring(2 / 3) + spokes.join("")} />}
      <path class={dashed && pullingIn.value ? "edge" : ""} d={ring(1)} />
    </svg>
  );
}
