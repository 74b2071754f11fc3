import { incidents, isOngoing } from "../../state/reports";
import { group, point } from "../../state/selection";
import { type Tab, tab } from "../../state/view";
import { Empty } from "../parts";
import { Axes } from "./Axes";
import { Fields } from "./Fields";
import { Frames } from "./Frames";
import { GroupDetails } from "./GroupDetails";
import { Incidents } from "./Incidents";
import { PointDetails } from "./PointDetails";

const TABS = [
  ["incidents", "Incidents", Incidents],
  ["selection", "Selection", Selection],
  ["fields", "Fields", Fields],
  ["axes", "Axes", Axes],
  ["frames", "Frames", Frames],
] satisfies [Tab, string, unknown][];

export function Panel() {
  const position = TABS.findIndex(([name]) => name === tab.value);
  const [, title, Body] = TABS[position];
  const onKeyDown = (event: KeyboardEvent) => {
    const step = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? TABS.length - 1 : 0;
    const next = (position + step) % TABS.length;
    if (step) (event.currentTarget as Element).querySelectorAll("button")[next].focus();
    tab.value = TABS[next][0];
  };
  return (
    <aside>
      <div role="tablist" onKeyDown={onKeyDown}>
        {TABS.map(([name, label]) => (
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
      <div role="tabpanel" aria-label={title} key={title}>
        <Body />
      </div>
    </aside>
  );
}

function Alert() {
  const ringing = incidents.value.some((one) => isOngoing(one) && one.severity === "alert");
  return ringing ? <span class="alert" /> : null;
}

function Selection() {
  if (point.value) return <PointDetails {...point.value} />;
  if (group.value) return <GroupDetails group={group.value} />;
  return (
    <Empty title="Nothing is selected">
      Click a point for its values and neighbours. Hold Shift and draw round a group to see which
      fields set it apart.
    </Empty>
  );
}
