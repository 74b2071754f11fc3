/** The viewer's own HOV³ axes, which stay in this browser until they are applied. */

import { computed, signal } from "@preact/signals";
import { mean } from "d3-array";
import { Vector3 } from "three";
import { post } from "../api/client";
import type { Axis, FrameHistory } from "../api/types";
import { type Feature, placeHov3, shiftHov3 } from "../model/features";
import { evenAxes, type Measure, qualityGauge, weigh } from "../model/measures";
import { MAX_POINTS, type Slots, sample } from "../model/table";
import { changed, features, frame, glide, goHome, homes, table } from "./cloud";
import { announce, announceFailure } from "./notice";
import { history } from "./reports";
import { paused } from "./view";

const MEASURE_SAMPLE = 5_000;
const SLIDE_SAMPLE = 1_000;
const QUALITY_SAMPLE = 150;

export interface Recipe {
  layout: "frame" | "even";
  measure: Measure;
  power: number;
}

const AS_IN_FRAME: Recipe = { layout: "frame", measure: "none", power: 1 };

export const recipe = signal(AS_IN_FRAME);
export const draft = signal<Axis[] | null>(null);
/** Where each axis that is switched off would be if it were on. */
const parked = signal<ReadonlyMap<number, Axis>>(new Map());
export const axes = computed(() => draft.value ?? frame.value?.axes ?? []);
/** The axis that the viewer is working with, drawn however short it is. */
export const focusedAxis = signal<number | null>(null);
/** The length of axis that fills the view. It holds still while an axis is dragged. */
export const fullLength = signal(1);

/** Whether the axes are the frame's, and it has weighted them itself. */
export const weightedByFrame = computed(
  () => recipe.value === AS_IN_FRAME && `${frame.value?.axes}` !== `${frame.value?.layout}`,
);

const edited = computed(() => draft.value !== null);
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

/** To be called with every new point. */
export function readDragged(slots: Slots): void {
  if (!dragged.feature) return;
  const values = dragged.feature.read(table, slots);
  for (let i = 0; i < slots.length; i++) dragged.values[slots[i]] = values[i];
}

export function moveAxis(position: number, to: Axis): void {
  if (dragged.slots.length !== table.size) dragged.slots = table.where();
  if (dragged.feature !== features.value[position]) {
    dragged.feature = features.value[position];
    readDragged(dragged.slots);
  }
  const [x, y] = axes.value[position];
  const step: Axis = [to[0] - x, to[1] - y];
  shiftHov3(table, dragged.slots, dragged.values, step);
  draft.value = axes.value.with(position, to);
  parked.value = new Map([...parked.value].filter(([other]) => other !== position));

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
  const axis = axes.value[position];
  const [x, y] = evenAxes(axes.value.length)[position];
  const back = parked.value.get(position) ?? [
    (x * fullLength.value) / 2,
    (y * fullLength.value) / 2,
  ];
  glide(["hov3"], () => {
    moveAxis(position, isOn(axis) ? [0, 0] : back);
    goHome("hov3", false);
  });
  if (isOn(axis)) parked.value = new Map(parked.value).set(position, axis);
}

/** Lays the axes out afresh, measured on the visible points. Those switched off stay off. */
export function followRecipe(change: Partial<Recipe>): void {
  recipe.value = { ...recipe.value, ...change };
  const { layout, measure, power } = recipe.value;
  const slots = sample(table.visible(), MEASURE_SAMPLE);
  const start = layout === "even" ? evenAxes(features.value.length) : (frame.value?.layout ?? []);
  const values = features.value.map((feature) => feature.read(table, slots));
  const weighed = weigh(start, values, measure, power);
  parked.value = new Map([...parked.value.keys()].map((position) => [position, weighed[position]]));
  setAxes(weighed.map((axis, position) => (parked.value.has(position) ? [0, 0] : axis)));
}

export function discardAxes(): void {
  recipe.value = AS_IN_FRAME;
  parked.value = new Map();
  setAxes(null);
}

/** The draft gives way when the frame that was made from it arrives. */
export async function applyAxes(): Promise<void> {
  try {
    const body = { frame: frame.value?.id, axes: axes.value };
    history.value = await post<FrameHistory>("frames/axes", body);
    if (paused.value)
      announce({ title: "The axes are applied", detail: "Resume to load the frame." });
  } catch (error) {
    announceFailure("The axes were not applied", error);
  }
}

/** Keeps the viewer's edits over a change of frame, feature by feature. */
export function carryAxes(oldFeatures: Feature[]): void {
  dragged.feature = null;
  const framed = frame.value?.axes ?? [];
  const before = new Map(oldFeatures.map(({ name }, position) => [name, position]));
  const origins = features.value.map(({ name }) => before.get(name) ?? -1);
  const carried = origins.map((origin, position) => draft.value?.[origin] ?? framed[position]);
  const differs = carried.some(
    ([x, y], i) => Math.hypot(x - framed[i][0], y - framed[i][1]) > 1e-5,
  );
  draft.value = differs ? carried : null;
  parked.value = new Map(
    origins.flatMap((origin, position) => {
      const axis = parked.value.get(origin);
      return axis ? [[position, axis]] : [];
    }),
  );
  if (!differs) recipe.value = AS_IN_FRAME;
  if (origins.some((origin, position) => origin !== position)) focusedAxis.value = null;
  if (!differs) fitLength();
}

function fitLength(): void {
  fullLength.value = Math.max(...axes.value.map((axis) => Math.hypot(...axis)), 0) || 1;
}

function setAxes(next: Axis[] | null): void {
  glide(["hov3"], () => {
    draft.value = next;
    placeHov3(table, table.where(), features.value, axes.value);
    goHome("hov3", true);
  });
  fitLength();
}
