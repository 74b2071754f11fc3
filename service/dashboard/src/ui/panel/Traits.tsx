import type { Bins, Trait } from "../../api/types";
import * as format from "../../format";
import { colourByField } from "../../state/colour";
import { Meter, Name } from "../parts";

const SHOWN = 5;
const WEAKEST = 0.2;

/** The fields that set a group apart from the rest. */
export function Traits({ traits, size }: { traits: Trait[]; size: number }) {
  // Chance alone separates a few points from the rest in some field.
  const weakest = Math.max(WEAKEST, Math.min(0.95, 1.6 / Math.sqrt(size)));
  const telling = traits.filter(({ separation }) => separation >= weakest);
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
          {traits.length
            ? "No single field does."
            : "There is no other point to compare them with."}
        </p>
      )}
      <ul class="rows">
        {telling.slice(0, SHOWN).map((item) => (
          <li key={item.field}>
            <Row item={item} />
          </li>
        ))}
      </ul>
    </section>
  );
}

function Row({ item }: { item: Trait }) {
  const spelt = format.apart([item.inside, item.outside]);
  const [inside, outside] = [item.inside ?? 0, item.outside ?? 0];
  return (
    <button
      type="button"
      class="row trait"
      title="Colour the map by this field"
      onClick={() => colourByField(item.field)}
    >
      <strong>
        <Name text={item.field} />
      </strong>
      {item.kind === "numeric" ? (
        <>
          {item.bins && <Histograms bins={item.bins} />}
          <span class="detail">
            typically <b>{spelt(item.inside)}</b>, against {spelt(item.outside)}
          </span>
        </>
      ) : (
        <>
          <span class="chart">
            <Meter share={inside} tone="inside" />
            <Meter share={outside} tone="still" />
          </span>
          <span class="detail">
            <b>
              <Name text={format.value(item.category)} />
            </b>{" "}
            in {format.percent(inside)}, against {format.percent(outside)}
          </span>
        </>
      )}
    </button>
  );
}

function Histograms({ bins }: { bins: Bins }) {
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
