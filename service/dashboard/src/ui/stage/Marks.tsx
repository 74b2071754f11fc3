/** What is drawn over single points: the selected one, the hovered one and an incident's. */

import { computed, type Signal } from "@preact/signals";
import type { ViewName } from "../../api/types";
import * as format from "../../format";
import { examplesOf } from "../../model/incidents";
import { ANOMALY, HIDDEN } from "../../model/table";
import { locator } from "../../scene/locate";
import type { Pixel, Rig } from "../../scene/rig";
import { placings, table } from "../../state/cloud";
import { colouring } from "../../state/colour";
import { incidents } from "../../state/reports";
import { group, openIncident, point, selectIncident, slotOf } from "../../state/selection";
import { tab } from "../../state/view";
import { reasonText } from "../../wording";

/** From the top right of a view to a spot under the incident's label. */
const CORNER: Pixel = [150, 55];

interface Place {
  view: ViewName;
  rig: Rig;
}

/** Reading it makes a component follow the camera and the points. */
function pixelOf({ view, rig }: Place, slot: number): Pixel | null {
  rig.watch();
  return placings.value ? locator(view, rig)(table[view], slot * 3) : null;
}

export function Marks(place: Place) {
  const chosen = point.value;
  const own = chosen && pixelOf(place, chosen.slot);
  if (!own) return null;
  return (
    <svg class="layer" aria-hidden="true">
      {chosen.neighbours.map(({ slot }) => {
        const [x, y] = pixelOf(place, slot) ?? own;
        return (
          <g key={slot} class="neighbour">
            <line x1={own[0]} y1={own[1]} x2={x} y2={y} />
            <circle cx={x} cy={y} r="4" />
          </g>
        );
      })}
      <circle class="chosen" cx={own[0]} cy={own[1]} r="11" />
    </svg>
  );
}

export function Hover({ slot: hovered, ...place }: Place & { slot: Signal<number | null> }) {
  const slot = hovered.value;
  const pixel = slot === null ? null : pixelOf(place, slot);
  if (slot === null || !pixel) return null;
  const [x, y] = pixel;
  const side = `${x > place.rig.width * 0.62 ? "left" : ""} ${y < place.rig.height * 0.3 ? "below" : ""}`;
  const [reason] = table.why[slot] ?? [];
  const current = colouring.value;
  const field = "field" in current ? current.field : null;
  return (
    <div class={`hover ${side}`} style={{ left: `${x}px`, top: `${y}px` }}>
      <div>
        <strong>
          {table.flags[slot] & ANOMALY ? "Anomaly" : "Record"} · score{" "}
          {format.score(table.score[slot])}
        </strong>
        {reason && <p>{reasonText(reason)}</p>}
        {field !== null && field !== reason?.field && (
          <p>
            {format.fieldLabel(field)} is {format.value(table.value(field, slot))}
          </p>
        )}
      </div>
    </div>
  );
}

/** A held example of the incident that is open, or else of the latest one. */
const spotlight = computed(() => {
  const open = incidents.value.find(({ id }) => id === openIncident.value);
  const incident = open ?? (group.value || point.value ? undefined : incidents.value[0]);
  for (const example of incident ? examplesOf(incident) : []) {
    const slot = placings.value ? slotOf(example.id) : null;
    if (incident && slot !== null && example.why) return { incident, slot, reason: example.why[0] };
  }
  return null;
});

export function Callout(place: Place) {
  if (!spotlight.value) return null;
  const { incident, slot, reason } = spotlight.value;
  const pixel = pixelOf(place, slot);
  if (!pixel || table.flags[slot] & HIDDEN) return null;
  const open = () => {
    selectIncident(incident);
    tab.value = "incidents";
  };
  // The label keeps to a corner, where it hides none of the points that it is about.
  const [x, y] = pixel;
  return (
    <>
      <svg class="layer leader" aria-hidden="true">
        <line x1={x} y1={y} x2={place.rig.width - CORNER[0]} y2={CORNER[1]} />
        <circle cx={x} cy={y} r="9" />
      </svg>
      <button type="button" class="callout" onClick={open}>
        <strong>Incident {incident.id}</strong>
        <span>{reasonText(reason)}</span>
        {openIncident.value === null && <span class="prompt">See what sets them apart</span>}
      </button>
    </>
  );
}
