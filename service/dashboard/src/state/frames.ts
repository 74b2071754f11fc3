/** Changes to the frame, which reach every viewer and every new point. */

import { signal } from "@preact/signals";
import { send } from "../api/client";
import type { FrameHistory } from "../api/types";
import { axes, edits, type NamedAxes, unlikeFrame } from "./axes";
import { features, frame } from "./cloud";
import { loadCurrentFrame } from "./reframe";
import { history } from "./reports";

/** What this viewer's last application replaced: all the axes, and the names that it changed. */
export const replaced = signal<{ axes: NamedAxes; names: string[]; fitted: boolean } | null>(null);

async function change(method: "POST" | "DELETE", path: string, body?: unknown): Promise<void> {
  history.value = await send<FrameHistory>(method, `frames/${path}`, body);
  await loadCurrentFrame();
}

export const pin = () => change("POST", "pin");
export const unpin = () => change("POST", "unpin");
export const rollBack = () => change("POST", "rollback");

export async function applyAxes(): Promise<void> {
  const [old, names] = [frame.value, [...edits.value.keys()]];
  if (!old) return;
  const named = new Map(features.value.map(({ name }, i) => [name, old.axes[i]]));
  await change("POST", "axes", { frame: old.id, axes: axes.value });
  replaced.value = { axes: named, names, fitted: !old.axes_applied };
}

export async function restoreFittedAxes(): Promise<void> {
  await change("DELETE", "axes");
  replaced.value = null;
}

/** Takes back this viewer's changes, whatever refits and other viewers have done since. */
export async function undoAxes(): Promise<void> {
  await loadCurrentFrame();
  const [before, now] = [replaced.value, frame.value];
  if (!before || !now) return;
  const byOthers = [...unlikeFrame(before.axes).keys()].some((n) => !before.names.includes(n));
  if (before.fitted && !byOthers) return restoreFittedAxes();
  const back = features.value.map(
    ({ name }, i) => (before.names.includes(name) && before.axes.get(name)) || now.axes[i],
  );
  await change("POST", "axes", { frame: now.id, axes: back });
  replaced.value = null;
}
