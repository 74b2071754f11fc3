/** Moves everything on the page over to a new frame. */

import { batch } from "@preact/signals";
import { get } from "../api/client";
import type { Frame, FrameHistory } from "../api/types";
import { columnsOf, placeHov3, placeKref } from "../model/features";
import { kindOf } from "../model/table";
import { describeFrame } from "../wording";
import { axes, carryAxes } from "./axes";
import { features, frame, glide, goHome, table } from "./cloud";
import { recolour } from "./colour";
import { inSubset, keepFilters, setSubset } from "./filter";
import { announce } from "./notice";
import { history } from "./reports";
import { clearSelection } from "./selection";

/** Throws if the service cannot say what its frame is. */
export async function loadCurrentFrame(): Promise<void> {
  const [next, frames] = await Promise.all([get<Frame>("frame"), get<FrameHistory>("frames")]);
  history.value = frames;
  if (next.id === frame.value?.id) return;
  const first = frame.value === null;
  batch(() => reframe(next));
  const entry = frames.frames.findLast(({ id }) => id === next.id);
  if (!first) announce({ title: "The map has a new frame", detail: entry && describeFrame(entry) });
}

function reframe(next: Frame): void {
  const oldFeatures = features.value;
  const held = table.size;
  glide(["kref", "hov3"], () => {
    table.setFields(columnsOf(next));
    frame.value = next;
    carryAxes(oldFeatures);
    keepFilters((filter) => {
      const column = table.columns.get(filter.field);
      return !!column && kindOf(column) === ("category" in filter ? "nominal" : "numeric");
    });
    const slots = table.where();
    placeKref(table, slots, features.value, next);
    placeHov3(table, slots, features.value, axes.value);
    goHome("kref", false);
    goHome("hov3", false);
  });
  recolour();
  if (table.size < held) {
    clearSelection();
    if (inSubset.value) setSubset(null);
  }
}
