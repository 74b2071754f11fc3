/** What is drawn over single points: the selected one, the hovered one and an incident's. */

import { computed, type Signal } from "@preact/signals";
import type { ViewName } from "../../api/types";
import * as format from "../../format";
import { ANOMALY, HIDDEN } from "../../model/table";
import { locator } from "../../scene/locate";
import type { Pixel, Rig } from "../../scene/rig";
import { labelOf, placings, table } from "../../state/cloud";
import { colouring } from "../../state/colour";
import { incidents, isRinging } from "../../state/reports";
import { group, point, slotOf } from "../../state/selection";
import { addressOf, incidentId, tab } from "../../state/view";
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
            {labelOf(field)} is {format.value(table.value(field, slot))}
          </p>
        )}
      </div>
    </div>
  );
}

/** The most urgent alert, while the viewer is looking at nothing else, and one of its points. */
const spotlight = computed(() => {
  const incident = incidents.value.find(isRinging);
  const busy = incidentId.value !== null || group.value || point.value;
  if (!incident || busy || !placings.value) return null;
  return { incident, slot: incident.points.length ? slotOf(incident.points[0].id) : null };
});

export function Callout(place: Place) {
  if (!spotlight.value) return null;
  const { incident, slot } = spotlight.value;
  const pixel = slot === null || table.flags[slot] & HIDDEN ? null : pixelOf(place, slot);
  // The label keeps to a corner, where it hides none of the points that it is about.
  return (
    <>
      {pixel && (
        <svg class="layer leader" aria-hidden="true">
          <line x1={pixel[0]} y1={pixel[1]} x2={place.rig.width - CORNER[0]} y2={CORNER[1]} />
        </svg>
      )}
      <a class="callout" href={addressOf(incident.id)} onClick={() => (tab.value = "incidents")}>
        <strong>Incident {incident.id}</strong>
        <span>{format.clip(incident.title, 160)}</span>
      </a>
    </>
  );
}
