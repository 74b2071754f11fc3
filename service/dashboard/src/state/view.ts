/** How this viewer has arranged the page. */

import { batch, effect, signal } from "@preact/signals";
import { fitViews } from "./cloud";

export const LAYOUTS = ["map", "axes", "both", "fields"] as const;
export type Layout = (typeof LAYOUTS)[number];
/** Only a narrow screen has "map", where it gives the stage all the room. */
export type Tab = "map" | "incidents" | "selection" | "fields" | "axes" | "frames";

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const narrowScreen = matchMedia("(width < 900px)");
export const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export const layout = signal<Layout>("map");
export const dark = signal(false);
export const incidentId = signal<number | null>(null);
export const narrow = signal(narrowScreen.matches);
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
  if (tab.value === "map") return;
  if (next === "axes") tab.value = "axes";
  else if (next === "fields") tab.value = "fields";
  else if (next === "both" && narrow.value) tab.value = "map";
  else if (next === "map" && tab.value === "axes") tab.value = "incidents";
}

export function resetViews(): void {
  resets.value++;
  fitViews(true);
}

export function toggle(flag: { value: boolean }): void {
  flag.value = !flag.value;
}

/** The address carries the incident, the view and the theme, so that a link keeps them. */
export function addressOf(incident: number | null): string {
  const address = new URLSearchParams();
  if (incident !== null) address.set("incident", String(incident));
  if (layout.value !== "map") address.set("view", layout.value);
  if (dark.value !== darkSystem.matches) address.set("theme", dark.value ? "dark" : "light");
  return `#${address}`;
}

function readAddress(): void {
  const address = new URLSearchParams(location.hash.slice(1));
  const incident = address.get("incident")?.match(/^\d{1,15}/)?.[0];
  const before = incidentId.value;
  batch(() => {
    layout.value = LAYOUTS.find((name) => name === address.get("view")) ?? "map";
    dark.value = address.has("theme") ? address.get("theme") === "dark" : darkSystem.matches;
    incidentId.value = incident ? +incident : null;
    if (incidentId.value !== before) tab.value = "incidents";
  });
}

/** Loads the page again, without the incident: in another run its number is another's. */
export function startAfresh(): Promise<never> {
  incidentId.value = null;
  location.reload();
  return new Promise(() => {});
}

export function followView(): void {
  readAddress();
  addEventListener("hashchange", readAddress);
  darkSystem.addEventListener("change", ({ matches }) => {
    dark.value = matches;
  });
  narrowScreen.addEventListener("change", ({ matches }) => {
    if (tab.value === "map") tab.value = "incidents";
    narrow.value = matches;
  });
  effect(() => {
    document.documentElement.dataset.theme = dark.value ? "dark" : "light";
    const address = addressOf(incidentId.value);
    history.replaceState(null, "", address === "#" ? location.pathname : address);
  });
}
