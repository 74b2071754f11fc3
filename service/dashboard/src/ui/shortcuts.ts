import { table } from "../state/cloud";
import { anomaliesOnly, inSubset, setSubset, showAnomaliesOnly } from "../state/filter";
import { clearSelection, group, point, selectGroup, stepAnomaly } from "../state/selection";
import { togglePause } from "../state/stream";
import {
  dark,
  helping,
  incidentId,
  LAYOUTS,
  lassoing,
  resetViews,
  showLayout,
  toggle,
} from "../state/view";

function back(): void {
  if (lassoing.value) lassoing.value = false;
  else if (point.value || group.value) clearSelection();
  else if (inSubset.value) setSubset(null);
  else incidentId.value = null;
}

export const SHORTCUTS: { keys: string[]; does: string; run(key: string): void }[] = [
  { keys: ["1", "2", "3", "4"], does: "Switch view", run: (key) => showLayout(LAYOUTS[+key - 1]) },
  { keys: ["0"], does: "Reset the view", run: resetViews },
  {
    keys: ["J", "K"],
    does: "Next or previous anomaly, strongest first",
    run: (key) => stepAnomaly(key === "J" ? 1 : -1),
  },
  { keys: ["A"], does: "Anomalies only", run: () => showAnomaliesOnly(!anomaliesOnly.value) },
  { keys: ["L"], does: "Lasso", run: () => toggle(lassoing) },
  { keys: ["S"], does: "Select all that is shown", run: () => selectGroup(table.visible()) },
  { keys: ["P"], does: "Pause or resume", run: togglePause },
  { keys: ["T"], does: "Light or dark", run: () => toggle(dark) },
  { keys: ["Escape"], does: "Leave the selection, subset or incident", run: back },
  { keys: ["?"], does: "This help", run: () => toggle(helping) },
];

export function onShortcut(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = (event.target as Element).matches("select, input:not([type=checkbox])");
  if (typing || document.querySelector("dialog[open], :popover-open")) return;
  const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
  SHORTCUTS.find(({ keys }) => keys.includes(key))?.run(key);
}
