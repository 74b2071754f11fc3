import { incidents, isRinging } from "../../state/reports";
import { group, point } from "../../state/selection";
import { incidentId, narrow, type Tab, tab } from "../../state/view";
import { IncidentPage } from "../incident/IncidentPage";
import { Incidents } from "../incident/Incidents";
import { Empty } from "../parts";
import { Axes } from "./Axes";
import { Fields } from "./Fields";
import { Frames } from "./Frames";
import { GroupDetails } from "./GroupDetails";
import { PointDetails } from "./PointDetails";

const TABS = [
  ["map", "Map", null],
  ["incidents", "Incidents", IncidentOrList],
  ["selection", "Selection", Selection],
  ["fields", "Fields", Fields],
  ["axes", "Axes", Axes],
  ["frames", "Frames", Frames],
] satisfies [Tab, string, unknown][];

export function Panel() {
  const tabs = TABS.slice(narrow.value ? 0 : 1);
  const position = tabs.findIndex(([name]) => name === tab.value);
  const [, title, Body] = tabs[position];
  const onKeyDown = (event: KeyboardEvent) => {
    const step = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? tabs.length - 1 : 0;
    const next = (position + step) % tabs.length;
    if (step) (event.currentTarget as Element).querySelectorAll("button")[next].focus();
    tab.value = tabs[next][0];
  };
  return (
    <aside class={Body ? "" : "folded"}>
      <div role="tablist" onKeyDown={onKeyDown}>
        {tabs.map(([name, label]) => (
          <button
            type="button"
            role="tab"
            key={name}
            aria-selected={name === tab.value}
            tabIndex={name === tab.value ? 0 : -1}
            onClick={() => (tab.value = name)}
          >
            {label}
            {name === "incidents" && <Alert />}
          </button>
        ))}
      </div>
      {Body && (
        <div role="tabpanel" aria-label={title} key={`${title} ${incidentId.value}`}>
          <Body />
        </div>
      )}
    </aside>
  );
}

function Alert() {
  return incidents.value.some(isRinging) ? <span class="alert" /> : null;
}

function IncidentOrList() {
  return incidentId.value === null ? <Incidents /> : <IncidentPage id={incidentId.value} />;
}

function Selection() {
  if (point.value) return <PointDetails {...point.value} />;
  if (group.value) return <GroupDetails group={group.value} />;
  return (
    <Empty title="Nothing is selected">
      Choose a point for its record and neighbours. Lasso a group to see which fields set it apart.
    </Empty>
  );
}
