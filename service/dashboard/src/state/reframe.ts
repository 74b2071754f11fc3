/** Moves everything on the page over to a new frame. */

import { batch } from "@preact/signals";
import { get, send } from "../api/client";
import type { Frame, FrameHistory, Placed, ToPlace } from "../api/types";
import { columnsOf, placeHov3 } from "../model/features";
import { ANOMALY, kindOf, MISPLACED } from "../model/table";
import { frameNews } from "../wording";
import { axes, carryAxes } from "./axes";
import { changed, features, frame, glide, goHome, table } from "./cloud";
import { applyColours, recolour } from "./colour";
import { inSubset, keepFilters, setSubset } from "./filter";
import { announce } from "./notice";
import { history } from "./reports";
import { clearSelection } from "./selection";

/** After a smaller move, in radii of the cloud, only so many of the newest points are placed anew. */
const SMALL_MOVE = 0.05;
const NEWEST = 20_000;
const VALUES_AT_ONCE = 250_000;
const POINTS_AT_ONCE = 20_000;

let placing = false;

/** Throws if the service cannot say what its frame is. */
export async function loadCurrentFrame(): Promise<void> {
  const [next, frames] = await Promise.all([get<Frame>("frame"), get<FrameHistory>("frames")]);
  history.value = frames;
  const old = frame.value;
  if (next.id === old?.id) return;
  const entry = frames.frames.findLast(({ id }) => id === next.id);
  const move = (entry?.replaced === old?.id ? entry?.movement?.kref : null) ?? Infinity;
  const sameClusters =
    `${old?.clusters.map(({ id }) => id)}` === `${next.clusters.map(({ id }) => id)}`;
  const misplaced = sameClusters && move < SMALL_MOVE ? (move ? NEWEST : 0) : Infinity;
  for (const slot of table.where((s) => table.age(s) < misplaced)) table.flags[slot] |= MISPLACED;
  batch(() => reframe(next));
  if (old && entry) announce(frameNews(entry, frames.pinned));
  placeMisplaced();
}

/** Has the service place the points of other frames under this one. They glide there together. */
export async function placeMisplaced(): Promise<void> {
  const current = frame.value;
  if (placing || !current || document.hidden) return;
  const slots = table.where((slot) => table.flags[slot] & MISPLACED);
  if (!slots.length) return;
  const orders = slots.map((slot) => table.order[slot]);
  const fields = [...columnsOf(current).keys()];
  const step = Math.min(POINTS_AT_ONCE, Math.ceil(VALUES_AT_ONCE / fields.length));
  const parts: Placed[] = [];
  placing = true;
  try {
    for (let start = 0; start < slots.length; start += step) {
      const some = slots.slice(start, start + step);
      const values = some.map((slot) => fields.map((field) => table.value(field, slot)));
      const scores = some.map((slot) => Math.min(table.score[slot], 1e30));
      const anomalies = some.map((slot) => !!(table.flags[slot] & ANOMALY));
      const body: ToPlace = { fields, values: values as ToPlace["values"], scores, anomalies };
      parts.push(await send("POST", `frames/${current.id}/place`, body));
    }
  } catch (error) {
    return console.warn("Points were not placed, and will be tried again:", String(error));
  } finally {
    placing = false;
  }
  if (frame.value !== current) return;
  glide(["kref"], () => {
    slots.forEach((slot, i) => {
      if (table.order[slot] !== orders[i]) return;
      const { kref, clusters } = parts[Math.floor(i / step)];
      table.kref.set(kref[i % step].slice(0, 3), slot * 3);
      table.cluster[slot] = clusters[i % step];
      table.flags[slot] &= ~MISPLACED;
    });
    goHome("kref", false);
  });
  applyColours(slots);
  changed("tint");
}

function reframe(next: Frame): void {
  const oldFeatures = features.value;
  const held = table.size;
  glide(["hov3"], () => {
    table.setFields(columnsOf(next));
    frame.value = next;
    carryAxes(oldFeatures);
    keepFilters((filter) => {
      const column = table.columns.get(filter.field);
      return !!column && kindOf(column) === ("category" in filter ? "nominal" : "numeric");
    });
    placeHov3(table, table.where(), features.value, axes.value);
    goHome("hov3", false);
    if (next.mix) goHome("kref", false);
  });
  recolour();
  if (table.size < held) {
    clearSelection();
    if (inSubset.value) setSubset(null);
  }
}
