import { computed } from "@preact/signals";
import { Vector3 } from "three";
import { FLOOR, HEADROOM, homeMatrix, MIX_HOME, pullIn, ROOM } from "../../model/home";
import { ANOMALY, HIDDEN, LIT, SELECTED, sample } from "../../model/table";
import { locator } from "../../scene/locate";
import type { Rig } from "../../scene/rig";
import { census, frame, placings, table } from "../../state/cloud";
import { litSlots } from "../../state/incident";
import { group } from "../../state/selection";
import { pullingIn } from "../../state/view";

const STEMS = 40;
const TICK = 5;

/** Some of the anomalies that stand out: the group's, or the incident's, or the recent ones. */
const stemmed = computed(() => {
  const chosen = group.value ? SELECTED : litSlots.value.length ? LIT | SELECTED : 0;
  const { recent } = census.value;
  const { flags } = table;
  const standsOut = (slot: number) =>
    (flags[slot] & (ANOMALY | HIDDEN)) === ANOMALY &&
    (flags[slot] & (chosen | SELECTED) || (!chosen && table.age(slot) < recent));
  return placings.value ? sample(table.where(standsOut), STEMS) : [];
});

/** Makes height read as height: stems from anomalies down to the cloud, and a scale beside it. */
export function Heights({ rig }: { rig: Rig }) {
  rig.watch();
  const locate = locator("kref", rig);
  const stems = stemmed.value.map((slot) => {
    const [x, y, z] = table.kref.subarray(slot * 3, slot * 3 + 3);
    const [top, foot] = [locate([x, y, z]), locate([x, y, 0])];
    return top && foot ? `M${top}L${foot}` : "";
  });
  // The scale keeps to the left of the room, however that is turned.
  const left = new Vector3().setFromMatrixColumn(rig.camera.matrixWorld, 0).multiplyScalar(-ROOM.x);
  const least = new Vector3(0, 0, frame.value?.mix?.height).applyMatrix4(homeMatrix(MIX_HOME));
  const [foot, mark, top] = [FLOOR, pullIn(least, true).y, FLOOR + HEADROOM].map((y) =>
    rig.toScreen(left.setY(y)),
  );
  const scaled = pullingIn.value && frame.value?.baseline.calibrated;
  return (
    <svg class="layer heights" aria-hidden="true">
      <path class="stems" d={stems.join("")} />
      {scaled && foot && mark && top && mark[1] < foot[1] - 10 * TICK && (
        <>
          <path class="scale" d={`M${foot}L${mark}`} />
          <path
            class="scale above"
            d={`M${mark[0] - TICK},${mark[1]}h${2 * TICK}M${mark}L${top}m-4,7l4,-7l4,7`}
          />
          <text x={top[0] + 2 * TICK} y={top[1] + TICK}>
            anomalies
          </text>
        </>
      )}
    </svg>
  );
}
