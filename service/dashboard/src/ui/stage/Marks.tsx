/** What is drawn over single points: the selected one, the hovered one and an incident's. */

import { computed, type Signal } from "@preact/signals";
import { least, mean } from "d3-array";
import type { ViewName } from "../../api/types";
import * as format from "../../format";
import { ANOMALY, HIDDEN, sample } from "../../model/table";
import { locator } from "../../scene/locate";
import type { Pixel, Rig } from "../../scene/rig";
import { labelOf, placings, table } from "../../state/cloud";
import { colouring } from "../../state/colour";
import { litSlots } from "../../state/incident";
import { incidents, isRinging } from "../../state/reports";
import { group, point, slotOf } from "../../state/selection";
import { addressOf, incidentId, tab } from "../../state/view";
import { reasonText } from "../../wording";

/** From the top right of a view to a spot under the incident's label. */
const CORNER: Pixel = [150, 55];
const SPOTLIGHT_SAMPLE = 200;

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

/** The incident that the viewer has open, or else the most urgent, and its most central point. */
const spotlight = computed(() => {
  const open = incidents.value.find(({ id }) => id === incidentId.value);
  const incident = open ?? incidents.value.find(isRinging);
  if (!incident || group.value || point.value || !placings.value) return null;
  const slots = open
    ? sample(litSlots.value, SPOTLIGHT_SAMPLE)
    : incident.points.flatMap(({ id }) => slotOf(id) ?? []);
  const middle = [0, 1, 2].map((axis) => mean(slots, (s) => table.kref[s * 3 + axis]) ?? 0);
  const slot = least(slots, (s) =>
    Math.hypot(...middle.map((at, i) => table.kref[s * 3 + i] - at)),
  );
  return { incident, slot };
});

export function Callout(place: Place) {
  if (!spotlight.value) return null;
  const { incident, slot } = spotlight.value;
  const pixel = slot === undefined || table.flags[slot] & HIDDEN ? null : pixelOf(place, slot);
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
