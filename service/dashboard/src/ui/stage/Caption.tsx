import type { ViewName } from "../../api/types";
import * as format from "../../format";
import { edited } from "../../state/axes";
import { frame } from "../../state/cloud";
import { quality } from "../../state/reports";
import { Meter } from "../parts";

/** What a view shows, and how far to trust it. */
export function Caption({ view }: { view: ViewName }) {
  return (
    <>
      <div class="caption">
        <h2>{view === "kref" ? "Every dot is a record" : "Every field pulls along its axis"}</h2>
        <p>{view === "kref" ? aboutMap() : aboutAxes()}</p>
      </div>
      {!(view === "hov3" && edited.value) && <Truth view={view} />}
    </>
  );
}

function aboutMap(): string {
  const fields = format.counted(frame.value?.fields.length ?? 0, "field");
  const anomalies = frame.value?.mix
    ? "Anomalies rise above the rest."
    : "Orange rings mark those that do not belong.";
  return `Those alike in ${fields} sit together. ${anomalies}`;
}

function aboutAxes(): string {
  const measure = !edited.value && !frame.value?.axes_applied && frame.value?.settings.measure;
  return measure
    ? `They are weighted by ${JSON.parse(measure)}, which may part clusters but bends distances.`
    : "Drag an axis to see what it separates. Double-click it to switch it off.";
}

function Truth({ view }: { view: ViewName }) {
  const measured = quality.value;
  const own = measured?.views[view];
  const pca = measured?.views[view === "kref" ? "pca3" : "pca2"];
  if (!measured || !own || !pca || measured.frame !== frame.value?.id) return null;
  const records = measured.held_out ? "recent records" : "the records it was fitted to";
  const dimensions = view === "kref" && !frame.value.mix ? frame.value.references.length : 0;
  const where =
    dimensions > 3 ? `in kRef’s ${dimensions} dimensions, of which three are drawn,` : "here";
  const name = view === "hov3" ? "HOV³" : dimensions > 3 ? `kRef in ${dimensions}D` : "kRef";
  const explanation =
    `The correlation between distances ${where} and over all fields, on ${records}; 1 is perfect. ` +
    `Trustworthiness of neighbours: ${own.trustworthiness.toFixed(2)}, ` +
    `PCA ${pca.trustworthiness.toFixed(2)}.`;
  return (
    <div class="truth" title={explanation}>
      <h3>True to the data</h3>
      <span>{name}</span>
      <Meter share={own.pearson} />
      <strong>{own.pearson.toFixed(3)}</strong>
      <span>PCA</span>
      <Meter share={pca.pearson} tone="still" />
      <span>{pca.pearson.toFixed(3)}</span>
    </div>
  );
}
