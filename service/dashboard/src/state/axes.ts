/** The viewer's own HOV³ axes, which stay in this browser until they are applied. */

import { computed, signal } from "@preact/signals";
import { mean } from "d3-array";
import { Vector3 } from "three";
import type { Axis } from "../api/types";
import { type Feature, placeHov3, shiftHov3 } from "../model/features";
import { evenAxes, type Measure, qualityGauge, weigh } from "../model/measures";
import { MAX_POINTS, type Slots, sample } from "../model/table";
import { changed, features, frame, glide, goHome, homes, table } from "./cloud";

const MEASURE_SAMPLE = 5_000;
const SLIDE_SAMPLE = 1_000;
const QUALITY_SAMPLE = 150;

export interface Recipe {
  layout: "frame" | "even";
  measure: Measure;
  power: number;
}

/** By the name of the feature, so that they hold over a change of frame. */
export type NamedAxes = ReadonlyMap<string, Axis>;

const OFF: Axis = [0, 0];
const AS_IN_FRAME: Recipe = { layout: "frame", measure: "none", power: 1 };

export const recipe = signal(AS_IN_FRAME);
/** Only the axes that this viewer has changed. The others follow the frame. */
export const edits = signal<NamedAxes>(new Map());
export const edited = computed(() => edits.value.size > 0);
export const axes = computed(() =>
  features.value.map(({ name }, i) => edits.value.get(name) ?? frame.value?.axes[i] ?? OFF),
);
/** The axis that the viewer is working with, drawn however short it is. */
export const focusedAxis = signal<number | null>(null);
/** The length of axis that fills the view. It holds still while an axis is dragged. */
export const fullLength = signal(1);

/** Whether the axes are the frame's, and it has weighted them itself. */
export const weightedByFrame = computed(
  () => recipe.value === AS_IN_FRAME && `${frame.value?.axes}` !== `${frame.value?.layout}`,
);

/** Where each axis was when this viewer last switched it off. */
const parked = new Map<string, Axis>();

const gauge = computed(() => {
  if (!edited.value) return null;
  const slots = sample(table.visible(), QUALITY_SAMPLE);
  return qualityGauge(table, slots, features.value);
});
export const draftQuality = computed(() => gauge.value?.(axes.value) ?? null);

/** The last dragged feature's value in each slot. Reading it anew at every step would be slow. */
const dragged = {
  feature: null as Feature | null,
  slots: [] as Slots,
  values: new Float64Array(MAX_POINTS),
};

/** To be called with every point that is new to its slot. */
export function readDragged(slots: Slots): void {
  if (!dragged.feature) return;
  const values = dragged.feature.read(table, slots);
  for (let i = 0; i < slots.length; i++) dragged.values[slots[i]] = values[i];
}

export function moveAxis(position: number, to: Axis): void {
  const feature = features.value[position];
  if (dragged.slots.length !== table.size) dragged.slots = table.where();
  if (dragged.feature !== feature) {
    dragged.feature = feature;
    readDragged(dragged.slots);
  }
  const [x, y] = axes.value[position];
  const step: Axis = [to[0] - x, to[1] - y];
  shiftHov3(table, dragged.slots, dragged.values, step);
  edits.value = new Map(edits.value).set(feature.name, to);

  // Features are not centred, so without this the whole cloud would slide after the axis.
  const home = homes.hov3.value;
  const typical = mean(sample(dragged.slots, SLIDE_SAMPLE), (slot) => dragged.values[slot]) ?? 0;
  const slide = new Vector3(step[0], step[1], 0).multiplyScalar(typical);
  if (home) homes.hov3.value = { ...home, centre: slide.add(home.centre) };
  changed("hov3");
}

export function isOn([x, y]: Axis): boolean {
  return x !== 0 || y !== 0;
}

export function toggleAxis(position: number): void {
  const [{ name }, axis] = [features.value[position], axes.value[position]];
  const [x, y] = evenAxes(axes.value.length)[position].map((end) => (end * fullLength.value) / 2);
  if (isOn(axis)) parked.set(name, axis);
  setEdits(new Map(edits.value).set(name, isOn(axis) ? OFF : (parked.get(name) ?? [x, y])), false);
}

/** Lays the axes out afresh, measured on the visible points. Those switched off stay off. */
export function followRecipe(change: Partial<Recipe>): void {
  recipe.value = { ...recipe.value, ...change };
  const { layout, measure, power } = recipe.value;
  const slots = sample(table.visible(), MEASURE_SAMPLE);
  const start = layout === "even" ? evenAxes(features.value.length) : (frame.value?.layout ?? []);
  const values = features.value.map((feature) => feature.read(table, slots));
  const next = new Map<string, Axis>();
  weigh(start, values, measure, power).forEach((axis, position) => {
    const { name } = features.value[position];
    const off = parked.has(name) && !isOn(axes.value[position]);
    if (off) parked.set(name, axis);
    next.set(name, off ? OFF : axis);
  });
  setEdits(next, true);
}

export function discardAxes(): void {
  recipe.value = AS_IN_FRAME;
  setEdits(new Map(), true);
}

/** After a change of frame: drops the edits that it has taken up, or has no feature for. */
export function carryAxes(oldFeatures: Feature[]): void {
  dragged.feature = null;
  edits.value = unlikeFrame(edits.value);
  if (features.value.some(({ name }, i) => name !== oldFeatures[i]?.name)) focusedAxis.value = null;
  if (edited.value) return;
  recipe.value = AS_IN_FRAME;
  fitLength();
}

export function unlikeFrame(named: NamedAxes): NamedAxes {
  return new Map(
    features.value.flatMap(({ name }, position) => {
      const own = named.get(name);
      return own && `${own}` !== `${frame.value?.axes[position]}` ? [[name, own]] : [];
    }),
  );
}

function fitLength(): void {
  fullLength.value = Math.max(...axes.value.map((axis) => Math.hypot(...axis)), 0) || 1;
}

function setEdits(next: NamedAxes, refit: boolean): void {
  glide(["hov3"], () => {
    edits.value = unlikeFrame(next);
    placeHov3(table, table.where(), features.value, axes.value);
    goHome("hov3", refit);
  });
  if (refit) fitLength();
}
