import { median, quantile } from "d3-array";
import { Matrix4, Vector3 } from "three";
import type { Slots } from "./table";

/** The half-widths of the room that the bulk of the cloud fills, in world units. */
export const ROOM = new Vector3(1.55, 1, 1.55);
/** Points beyond the room are drawn in a margin this wide, as a share of the room. */
export const MARGIN = 0.35;
const BULK = 0.985;
/** Under a mix: the level of the cloud's centre, the most height above that, and its RMS radius. */
export const FLOOR = -0.5;
export const HEADROOM = 1.6;
const RADIUS = 0.8;

/** A shift, turn and uniform scale that bring a cloud into the room. It keeps proportions. */
export interface Home {
  centre: Vector3;
  axes: Vector3[];
  scale: number;
  /** Whether up means stranger, as under a mix. */
  raised: boolean;
}

const UPRIGHT = [new Vector3(1, 0, 0), new Vector3(0, 1, 0), new Vector3(0, 0, 1)];

/** A mix is centred and has a radius of 1, so its home is known. Its third coordinate is up. */
export const MIX_HOME: Home = {
  centre: new Vector3(0, 0, -FLOOR / RADIUS),
  axes: [new Vector3(1, 0, 0), new Vector3(0, 0, 1), new Vector3(0, -1, 0)],
  scale: RADIUS,
  raised: true,
};

/** With `turn`, the cloud's longest direction runs across the screen and its thinnest into it. */
export function fitHome(positions: Float32Array, slots: Slots, turn: boolean, old?: Home): Home {
  const points = slots.map((slot) => new Vector3().fromArray(positions, slot * 3));
  const middle = new Vector3(...[0, 1, 2].map((i) => median(points, (p) => p.getComponent(i))));
  const reach = quantile(points, BULK, (point) => point.distanceTo(middle)) ?? 0;
  const bulk = points.filter((point) => point.distanceTo(middle) <= reach);
  const axes = turn ? principalAxes(bulk, old?.axes ?? UPRIGHT) : UPRIGHT;

  // The middle of the extent, not of the mass: a lopsided cloud then fills the room.
  const centre = new Vector3();
  for (const axis of axes) {
    const along = points.map((point) => point.dot(axis));
    const ends = (quantile(along, 1 - BULK) ?? 0) + (quantile(along, BULK) ?? 0);
    centre.addScaledVector(axis, ends / 2);
  }
  const unscaled = homeMatrix({ centre, axes, scale: 1, raised: false });
  const fill = points.map((point) => point.clone().applyMatrix4(unscaled).divide(ROOM).length());
  // Differences below a float's precision are noise, not a shape to magnify.
  const radius = [quantile(fill, BULK) ?? 0, Math.max(...fill)].find(
    (extent) => extent > centre.length() * 1e-5,
  );
  return { centre, axes, scale: 1 / (radius ?? 1), raised: false };
}

/** Whether a cloud that belongs in `fresh` still looks well in `home`. */
export function stillFits(home: Home, fresh: Home): boolean {
  const shift = home.centre.distanceTo(fresh.centre) * home.scale;
  return (
    !home.raised && shift < 0.35 && Math.abs(Math.log(home.scale / fresh.scale)) < Math.log(1.35)
  );
}

export function homeMatrix({ centre, axes: [x, y, z], scale }: Home): Matrix4 {
  return new Matrix4()
    .makeBasis(x, y, z)
    .transpose()
    .scale(new Vector3().setScalar(scale))
    .multiply(new Matrix4().makeTranslation(centre.clone().negate()));
}

/** Draws a far point in towards the room, in place. Farther stays farther. The shader's twin. */
export function pullIn(point: Vector3, raised = false): Vector3 {
  const height = point.y - FLOOR;
  if (raised) point.y = 0;
  const squared = (point.x / ROOM.x) ** 2 + (point.y / ROOM.y) ** 2 + (point.z / ROOM.z) ** 2;
  if (squared > 1) {
    const reach = Math.sqrt(squared);
    const excess = Math.log(reach);
    point.multiplyScalar((1 + (MARGIN * excess) / (MARGIN + excess)) / reach);
  }
  return raised ? point.setY(FLOOR + height / Math.hypot(1, height / HEADROOM)) : point;
}

/** Power iteration, started from the old axes so that the cloud never flips. */
function principalAxes(points: Vector3[], start: Vector3[]): Vector3[] {
  const mean = points.reduce((sum, p) => sum.addScaledVector(p, 1 / points.length), new Vector3());
  const offsets = points.map((point) => point.clone().sub(mean));
  const covariance = [0, 1, 2].map((i) =>
    offsets.reduce((sum, p) => sum.addScaledVector(p, p.getComponent(i)), new Vector3()),
  );
  const spread = Math.max(...covariance.map((row) => row.length()));
  if (spread === 0) return start;
  // A little of the axis itself keeps it alive where the cloud is flat.
  const stretched = (axis: Vector3) =>
    new Vector3(...covariance.map((row) => row.dot(axis) / spread)).addScaledVector(axis, 1e-6);
  let [first, second] = start;
  for (let round = 0; round < 50; round++) {
    first = stretched(first).normalize();
    second = stretched(second).projectOnPlane(first).normalize();
  }
  return second.length() > 0 ? [first, second, first.clone().cross(second)] : start;
}
