import * as format from "../../format";
import { HIDDEN } from "../../model/table";
import { locator } from "../../scene/locate";
import { paletteFor } from "../../scene/palette";
import type { Rig } from "../../scene/rig";
import { frame, table } from "../../state/cloud";
import { clusterColours, colouring } from "../../state/colour";
import { inSubset } from "../../state/filter";
import { selectGroup } from "../../state/selection";
import { dark } from "../../state/view";
import { labeller } from "./labels";

/** What a label has besides its text, in rems. */
const PADDING = 1.6;
const LONGEST = 40;

/** Each cluster's name on the cluster, the largest first while there is room. */
export function Clusters({ rig }: { rig: Rig }) {
  rig.watch();
  if (inSubset.value) return null;
  const [locate, place] = [locator("kref", rig), labeller(rig)];
  const { categories, neutral } = paletteFor(dark.value);
  const coloured = colouring.value.by === "cluster";
  const select = (id: number) =>
    selectGroup(table.where((slot) => table.cluster[slot] === id && !(table.flags[slot] & HIDDEN)));
  return (
    <div class="layer clusters">
      {frame.value?.clusters.map(({ id, name, share, kref }) => {
        const pixel = locate(kref);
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
