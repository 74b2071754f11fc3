import { Download, Focus, X } from "lucide-preact";
import * as format from "../../format";
import { toCsv } from "../../model/csv";
import { table } from "../../state/cloud";
import { setSubset } from "../../state/filter";
import { sources } from "../../state/origin";
import { clearSelection, type Group, selectedSlots } from "../../state/selection";
import { IconButton } from "../parts";
import { Contrasts } from "./Contrasts";

export function GroupDetails({ group }: { group: Group }) {
  return (
    <article class="group">
      <div class="spread">
        <h2>{format.counted(group.size, "point")} selected</h2>
        <IconButton icon={X} label="Clear the selection" onClick={clearSelection} />
      </div>
      <p class="muted">{format.anomalies(group.anomalies)} among them</p>
      <GroupActions />
      <Contrasts group={group} />
    </article>
  );
}

export function GroupActions() {
  const explore = () => {
    setSubset(selectedSlots());
    clearSelection();
  };
  return (
    <div class="buttons">
      <button type="button" onClick={explore}>
        <Focus /> Explore as a subset
      </button>
      <button type="button" onClick={download}>
        <Download /> Export CSV
      </button>
    </div>
  );
}

function download(): void {
  const csv = toCsv(table, selectedSlots(), sources());
  // The byte-order mark tells Excel that the text is UTF-8.
  const file = new Blob(["\ufeff", csv, "\n"], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: "kref-selection.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
