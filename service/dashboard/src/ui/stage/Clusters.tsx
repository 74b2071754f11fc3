import * as format from "../../format";
import { HIDDEN } from "../../model/table";
import { locator } from "../../scene/locate";
import { paletteFor } from "../../scene/palette";
import type { Rig } from "../../scene/rig";
import { census, frame, table } from "../../state/cloud";
import { clusterColours, colouring } from "../../state/colour";
import { selectGroup } from "../../state/selection";
import { dark } from "../../state/view";
import { LABEL_SIZE, labeller } from "./labels";

/** What a label has besides its text, in ems. */
const PADDING = 1.8;
/** In a view narrower than this, in pixels, labels are smaller, or they would hide the cloud. */
const NARROW = 600;
const LONGEST = 40;

/** Each cluster's name on the cluster, the largest first while there is room. */
export function Clusters({ rig }: { rig: Rig }) {
  rig.watch();
  const size = LABEL_SIZE * (rig.width < NARROW ? 0.78 : 1);
  const [locate, place] = [locator("kref", rig), labeller(rig, [], size)];
  const { categories, neutral } = paletteFor(dark.value);
  const coloured = colouring.value.by === "cluster";
  const select = (id: number) =>
    selectGroup(table.where((slot) => table.cluster[slot] === id && !(table.flags[slot] & HIDDEN)));
  return (
    <div class="layer clusters" style={{ fontSize: `${size}rem` }}>
      {frame.value?.clusters.map(({ id, name, share, kref }) => {
        const pixel = census.value.shownClusters.has(id) && locate(kref);
        const label = pixel && place(format.clip(name, LONGEST), pixel, 0, PADDING);
        if (!label) return null;
        const colour = coloured && categories[clusterColours.value.get(id) ?? -1];
        return (
          <button
            type="button"
            key={id}
            title={`${name}: ${format.percent(share)} of records`}
            style={{ left: `${label.x}px`, top: `${label.y}px`, "--tone": colour || neutral }}
            onClick={() => select(id)}
          >
            <bdi>{label.text}</bdi>
          </button>
        );
      })}
    </div>
  );
}
