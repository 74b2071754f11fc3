import { Lasso, RotateCcw, X } from "lucide-preact";
import * as format from "../../format";
import { fieldNames, frame, labelOf } from "../../state/cloud";
import { colourBy, colourByField, colouring } from "../../state/colour";
import {
  anomaliesOnly,
  type Filter,
  filters,
  inSubset,
  keepFilters,
  setSubset,
  showAnomaliesOnly,
} from "../../state/filter";
import { LAYOUTS, lassoing, layout, resetViews, showLayout, toggle } from "../../state/view";
import { IconButton, Name } from "../parts";
import { FilterMenu } from "./FilterMenu";

const LAYOUT_NAMES = { map: "3D map", axes: "2D axes", both: "Both", fields: "Field space" };

export function Toolbar() {
  return (
    <div class="toolbar">
      <nav class="segments" aria-label="View">
        {LAYOUTS.map((name) => (
          <button
            type="button"
            key={name}
            aria-pressed={layout.value === name}
            onClick={() => showLayout(name)}
          >
            {LAYOUT_NAMES[name]}
          </button>
        ))}
      </nav>
      <Chips />
      <fieldset disabled={layout.value === "fields" || !fieldNames.value.length}>
        <ColourMenu />
        <FilterMenu fields={fieldNames.value} />
        <button
          type="button"
          class="quiet"
          title="Draw round some points, or hold Shift and drag"
          aria-pressed={lassoing.value}
          onClick={() => toggle(lassoing)}
        >
          <Lasso /> <span>Lasso</span>
        </button>
      </fieldset>
      <IconButton icon={RotateCcw} label="Reset the view" onClick={resetViews} />
    </div>
  );
}

function ColourMenu() {
  const current = colouring.value;
  const names = fieldNames.value;
  const choose = (choice: string) =>
    choice === "cluster" || choice === "score" || choice === "age"
      ? colourBy({ by: choice })
      : colourByField(names[+choice]);
  return (
    <label class="inline">
      <span>Colour</span>
      <select
        value={"field" in current ? names.indexOf(current.field) : current.by}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        {!!frame.value?.clusters.length && <option value="cluster">Cluster</option>}
        <option value="score">Anomaly score</option>
        <option value="age">Age</option>
        <optgroup label="Fields">
          {names.map((name, position) => (
            <option key={name} value={position}>
              {labelOf(name)}
            </option>
          ))}
        </optgroup>
      </select>
    </label>
  );
}

function describe(filter: Filter): string {
  const name = labelOf(filter.field);
  if ("category" in filter) return `${name} is ${format.value(filter.category)}`;
  const [low, high] = [filter.low, filter.high].map(format.exact);
  if (filter.high === Infinity) return `${name} ≥ ${low}`;
  return filter.low === -Infinity ? `${name} ≤ ${high}` : `${name} ${low} to ${high}`;
}

function Chips() {
  const chip = (text: string, remove: () => void) => (
    <button type="button" class="chip" key={text} aria-label={`Remove: ${text}`} onClick={remove}>
      <Name text={text} />
      <X />
    </button>
  );
  return (
    <div class="chips">
      {inSubset.value && chip("Subset", () => setSubset(null))}
      {anomaliesOnly.value && chip("Anomalies only", () => showAnomaliesOnly(false))}
      {filters.value.map((filter) =>
        chip(describe(filter), () => keepFilters((f) => f !== filter)),
      )}
    </div>
  );
}
