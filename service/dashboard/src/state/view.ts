/** How this viewer has arranged the page. */

import { effect, signal } from "@preact/signals";
import { fitViews } from "./cloud";

export const LAYOUTS = ["map", "axes", "both", "fields"] as const;
export type Layout = (typeof LAYOUTS)[number];
export type Tab = "incidents" | "selection" | "fields" | "axes" | "frames";

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
export const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/** The address carries the view and the theme, so a link or a wall display keeps them. */
const chosen = new URLSearchParams(location.hash.slice(1));

export const layout = signal<Layout>(LAYOUTS.find((name) => name === chosen.get("view")) ?? "map");
export const dark = signal(
  chosen.has("theme") ? chosen.get("theme") === "dark" : darkSystem.matches,
);
export const tab = signal<Tab>("incidents");
export const openField = signal<string | null>(null);
export const paused = signal(false);
export const lassoing = signal(false);
export const pullingIn = signal(true);
export const helping = signal(false);
/** Counts the requests to put the cameras back. */
export const resets = signal(0);

export function showLayout(next: Layout): void {
  layout.value = next;
  if (next === "axes") tab.value = "axes";
  else if (next === "fields") tab.value = "fields";
  else if (next === "map" && tab.value === "axes") tab.value = "incidents";
}

export function resetViews(): void {
  resets.value++;
  fitViews(true);
}

export function toggle(flag: { value: boolean }): void {
  flag.value = !flag.value;
}

export function followView(): void {
  darkSystem.addEventListener("change", ({ matches }) => {
    dark.value = matches;
  });
  effect(() => {
    const theme = dark.value ? "dark" : "light";
    document.documentElement.dataset.theme = theme;
    const address = new URLSearchParams();
    if (layout.value !== "map") address.set("view", layout.value);
    if (dark.value !== darkSystem.matches) address.set("theme", theme);
    history.replaceState(null, "", address.size ? `#${address}` : location.pathname);
  });
}
