import * as format from "../../format";
import type { Contrast, NumericContrast } from "../../model/contrast";
import { colourByField } from "../../state/colour";
import type { Group } from "../../state/selection";
import { Meter, Name } from "../parts";

const SHOWN = 6;
const WEAKEST = 0.2;

/** The fields that set a group apart from the rest. */
export function Contrasts({ group }: { group: Group }) {
  // Chance alone separates a few points from the rest in some field.
  const weakest = Math.max(WEAKEST, Math.min(0.95, 1.6 / Math.sqrt(group.size)));
  const telling = group.contrasts.filter(({ separation }) => separation >= weakest);
  return (
    <section aria-label="What sets them apart">
      <div class="spread">
        <h3>What sets them apart</h3>
        <span class="key">
          <span class="inside">these</span> <span class="outside">the rest</span>
        </span>
      </div>
      {!telling.length && (
        <p class="muted">
          {group.contrasts.length
            ? "No single field does."
            : "There is no other point to compare them with."}
        </p>
      )}
      <ul class="rows">
        {telling.slice(0, SHOWN).map((item) => (
          <li key={item.field}>
            <ContrastRow item={item} />
          </li>
        ))}
      </ul>
    </section>
  );
}

function ContrastRow({ item }: { item: Contrast }) {
  return (
    <button
      type="button"
      class="row contrast"
      title="Colour the map by this field"
      onClick={() => colourByField(item.field)}
    >
      <strong>
        <Name text={item.field} />
      </strong>
      {item.kind === "numeric" ? (
        <>
          <Histograms bins={item.bins} />
          <span class="detail">
            typically <b>{format.value(item.inside)}</b>, against {format.value(item.outside)}
          </span>
        </>
      ) : (
        <>
          <span class="chart">
            <Meter share={item.inside} tone="inside" />
            <Meter share={item.outside} tone="still" />
          </span>
          <span class="detail">
            <b>
              <Name text={format.value(item.category)} />
            </b>{" "}
            in {format.percent(item.inside)}, against {format.percent(item.outside)}
          </span>
        </>
      )}
    </button>
  );
}

function Histograms({ bins }: Pick<NumericContrast, "bins">) {
  const bars = (shares: number[], direction: 1 | -1) => {
    const tallest = Math.max(...shares) || 1;
    return shares.map((share, x) => `M${x},1v${(direction * share) / tallest}h.8V1z`).join("");
  };
  return (
    <svg
      class="chart"
      viewBox={`0 0 ${bins.inside.length} 2`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      <path class="rule" d={`M0,1H${bins.inside.length}`} />
      <path class="outside" d={bars(bins.outside, 1)} />
      <path class="inside" d={bars(bins.inside, -1)} />
    </svg>
  );
}
