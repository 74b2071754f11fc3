import { Focus, X } from "lucide-preact";
import * as format from "../../format";
import { setSubset } from "../../state/filter";
import { clearSelection, type Group, selectedSlots } from "../../state/selection";
import { IconButton } from "../parts";
import { Export } from "./Export";
import { Traits } from "./Traits";

export function GroupDetails({ group: { size, anomalies, traits } }: { group: Group }) {
  const explore = () => {
    const slots = selectedSlots();
    clearSelection();
    setSubset(slots);
  };
  return (
    <article class="group">
      <div class="spread">
        <h2>{format.counted(size, "point")} selected</h2>
        <IconButton icon={X} label="Clear the selection" onClick={clearSelection} />
      </div>
      <p class="muted">{format.anomalies(anomalies)} among them</p>
      <button type="button" disabled={!size} onClick={explore}>
        <Focus /> Explore as a subset
      </button>
      <Export name="selection" slots={selectedSlots} />
      {traits instanceof Error ? (
        <p class="problem">They could not be compared with the rest. {traits.message}</p>
      ) : (
        traits && <Traits traits={traits} size={size} />
      )}
    </article>
  );
}
