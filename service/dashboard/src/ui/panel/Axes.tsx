import { MEASURES, type Measure } from "../../model/measures";
import {
  axes,
  focusedAxis,
  followRecipe,
  fullLength,
  isOn,
  type Recipe,
  recipe,
  toggleAxis,
  weightedByFrame,
} from "../../state/axes";
import { features } from "../../state/cloud";
import { layout } from "../../state/view";
import { Empty, FieldList, Meter, Name } from "../parts";

const POWERS = [0.5, 1, 2, 3, 4, 5];

/** A change to the axes should be seen. */
function reveal(): void {
  if (layout.value !== "both") layout.value = "axes";
}

function follow(change: Partial<Recipe>): void {
  reveal();
  followRecipe(change);
}

export function Axes() {
  if (!features.value.length) return <Empty title="No axes yet">They come with the map.</Empty>;
  const { layout: directions, measure, power } = recipe.value;
  return (
    <>
      <p class="muted">
        The 2D view (HOV³) adds up one arrow for each field. The longest are drawn; click a name to
        draw its own. Your changes stay in this browser until you apply them.
      </p>
      <div class="recipe">
        <label>
          Directions
          <select
            value={directions}
            onChange={(event) => follow({ layout: event.currentTarget.value as Recipe["layout"] })}
          >
            <option value="frame">The frame’s</option>
            <option value="even">Evenly spread</option>
          </select>
        </label>
        <label>
          Measure
          <select
            value={weightedByFrame.value ? "" : measure}
            onChange={(event) => follow({ measure: event.currentTarget.value as Measure })}
          >
            {weightedByFrame.value && <option value="">The frame’s</option>}
            {Object.entries(MEASURES).map(([name, { label }]) => (
              <option key={name} value={name}>
                {label}
              </option>
            ))}
          </select>
        </label>
        <label>
          Power
          <select
            value={power}
            disabled={measure === "none"}
            onChange={(event) => follow({ power: +event.currentTarget.value })}
          >
            {POWERS.map((choice) => (
              <option key={choice}>{choice}</option>
            ))}
          </select>
        </label>
      </div>
      <section aria-label="Axes">
        <div class="spread">
          <h3>Axis</h3>
          <h3>Length</h3>
        </div>
        <FieldList
          items={[...features.value.entries()]}
          nameOf={([, { name }]) => name}
          row={([position, { name }]) => <Row position={position} name={name} />}
        />
      </section>
    </>
  );
}

function Row({ position, name }: { position: number; name: string }) {
  const axis = axes.value[position];
  return (
    <div class="axis-row">
      <input
        type="checkbox"
        aria-label={`Use ${name}`}
        checked={isOn(axis)}
        onChange={() => {
          reveal();
          toggleAxis(position);
        }}
      />
      <button
        type="button"
        class="row spread"
        title="Show this axis"
        aria-pressed={focusedAxis.value === position}
        onClick={() => {
          reveal();
          focusedAxis.value = position;
        }}
      >
        <Name text={name} />
        <Meter share={Math.hypot(...axis) / fullLength.value} />
      </button>
    </div>
  );
}
