import * as format from "../../format";
import { paletteFor } from "../../scene/palette";
import { census, frame } from "../../state/cloud";
import { colouring, MAX_CATEGORIES } from "../../state/colour";
import { missed } from "../../state/stream";
import { dark, layout, pullingIn, toggle } from "../../state/view";
import { Name } from "../parts";

export function Footer() {
  const { held, shown, seen } = census.value;
  if (!held || layout.value === "fields") return <footer />;
  const share = held / Math.max(held, Math.round(seen));
  const { points, atLeast } = missed.value;
  return (
    <footer>
      <Legend />
      <p class="coverage">
        <span class="shown">
          {shown < held && `${format.count(shown)} of `}
          {format.counted(held, "point")}
        </span>
        {share < 1 && (
          <span title="The feed samples ordinary records above its rate limit, and favours anomalies.">
            {format.percent(share)} sample of the stream
          </span>
        )}
        {(points > 0 || atLeast) && (
          <span class="missed" title="This page was paused, away or too slow to take them.">
            {points ? `${format.count(points)}${atLeast ? "+" : ""}` : "some"} missed
          </span>
        )}
      </p>
      <label
        class="check"
        title="Beyond the dashed line, distances shrink so that all is in sight."
      >
        <input type="checkbox" checked={pullingIn.value} onChange={() => toggle(pullingIn)} />
        Pull far points in
      </label>
    </footer>
  );
}

function Legend() {
  const current = colouring.value;
  const palette = paletteFor(dark.value);
  const ramp = (low: string, high: string) => (
    <li>
      {low}
      <span class="ramp" style={{ background: `linear-gradient(90deg, ${palette.ramp.join()})` }} />
      {high}
    </li>
  );
  const swatch = (text: string, colour: string) => (
    <li key={colour}>
      <span class="swatch" style={{ background: colour }} />
      <Name text={text} />
    </li>
  );
  const bounds = current.by === "number" ? [current.bounds.low, current.bounds.high] : [];
  const [low, high] = bounds.map(format.apart(bounds));
  const baseline = frame.value?.baseline;
  return (
    <ul class="legend" aria-label="Legend">
      {"field" in current && (
        <li class="title">
          <Name text={current.field} />
        </li>
      )}
      {current.by === "score" && ramp("typical", "unusual")}
      {current.by === "age" && ramp("oldest", "newest")}
      {current.by === "number" &&
        (low === high ? ramp(`below ${low}`, "above") : ramp(`≤ ${low}`, `≥ ${high}`))}
      {current.by === "cluster" && swatch("in no cluster", palette.neutral)}
      {current.by === "category" &&
        current.categories.map((category, i) => swatch(category, palette.categories[i]))}
      {"field" in current &&
        swatch(
          current.by === "category" && current.categories.length === MAX_CATEGORIES
            ? "other"
            : "missing",
          palette.neutral,
        )}
      <li>
        <span class="ring" />
        anomaly
        {!("field" in current) &&
          baseline?.calibrated &&
          `: score over ${format.score(baseline.threshold)}`}
      </li>
    </ul>
  );
}
