import { useSignal } from "@preact/signals";
import { bisectCenter, extent, greatest, nice, range, ticks } from "d3-array";
import type { IncidentDetail, Chart as Series } from "../../api/types";
import * as format from "../../format";
import { timeOf } from "../../state/origin";
import { conditionText, unitOf } from "../../wording";
import { shareAcross } from "../parts";

const LEVELS = 3;

/** An incident's series against what was expected of it. It is drawn in percent of its box. */
export function Chart({ incident, chart }: { incident: IncidentDetail; chart: Series }) {
  const touched = useSignal<number | null>(null);
  const { times, step, observed, expected, low, high } = chart;
  const [least, most] = extent([observed, expected, low, high].flat() as number[]);
  if (least === undefined) return null;
  const { name, factor, sign } = unitOf(incident);
  // A level that stays far from zero would be a flat line on a scale from zero.
  const floor = least < 0 || (incident.kind === "level" && least > most / 2) ? least : 0;
  const ceiling = most > floor ? most : floor + 1 / factor;
  const [bottom, top] = nice(floor * factor, ceiling * factor, LEVELS);
  const levels = ticks(bottom, top, LEVELS);
  const labels = levels.map((level) => format.apart(levels)(level) + sign);
  const gutter = `${0.5 * Math.max(...labels.map(({ length }) => length)) + 0.4}rem`;
  const [start, end] = [times[0], times[times.length - 1] + step];
  const x = (time: number) => Math.max(0, Math.min(100, (100 * (time - start)) / (end - start)));
  const y = (value: number) => 100 - (100 * (value - bottom)) / (top - bottom);
  const middles = times.map((time) => time + step / 2);
  const corner = (values: Series["observed"], i: number) =>
    `${x(middles[i])},${y((values[i] ?? 0) * factor)}`;
  const line = (values: Series["observed"]) =>
    runsOf(values).map((run) => `M${run.map((i) => corner(values, i)).join("L")}h0`);
  const band = runsOf(high).map((run) => {
    const back = run.toReversed().map((i) => corner(low, i));
    return `M${[...run.map((i) => corner(high, i)), ...back].join("L")}z`;
  });

  // Until the viewer points at a time, the figures are those of the incident's worst.
  const during = range(times.length).filter((i) => times[i] + step > incident.start);
  const gap = (i: number) => Math.abs((observed[i] ?? NaN) - (expected[i] ?? NaN));
  const at = touched.value ?? greatest(during, gap) ?? times.length - 1;
  const scaled = [observed[at], expected[at]].map((v) => (v == null ? null : v * factor));
  const spelt = format.apart(scaled, 2);
  const [seen, usual] = scaled.map((figure) => (figure === null ? "–" : spelt(figure) + sign));
  const onScale = (time: number) => timeOf(time) && format.timeOnScale(time, end - start);
  const touch = (event: PointerEvent) =>
    (touched.value = bisectCenter(middles, start + shareAcross(event) * (end - start)));
  const slice = Object.entries(chart.slice).map(conditionText).join(" and ");
  const broader = Object.keys(incident.slice).length ? " in the whole stream" : "";
  return (
    <section aria-label="Chart" class="series" style={{ "--gutter": gutter }}>
      <h3>{format.clip(name + (slice ? ` where ${slice}` : broader), 200)}</h3>
      <p class="key">
        <span class="observed">
          <b>{seen}</b> observed
        </span>
        <span class="expected">
          <b>{usual}</b> expected
        </span>
        {onScale(times[at])}
      </p>
      <div
        class="plot"
        onPointerDown={touch}
        onPointerMove={touch}
        onPointerLeave={() => (touched.value = null)}
      >
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <path
            class="during"
            d={`M${x(incident.start)},0V100H${x(incident.ongoing ? end : incident.end)}V0z`}
          />
          <path class="rule" d={levels.map((level) => `M0,${y(level)}H100`).join("")} />
          <path class="band" d={band.join("")} />
          <path class="expected" d={line(expected).join("")} />
          <path class="observed" d={line(observed).join("")} />
          {touched.value !== null && <path class="cursor" d={`M${x(middles[at])},0V100`} />}
          {observed[at] != null && <path class="observed dot" d={`M${corner(observed, at)}h0`} />}
        </svg>
        {levels.map((level, i) => (
          <span key={level} style={{ top: `${y(level)}%` }}>
            {labels[i]}
          </span>
        ))}
      </div>
      <div class="spread times">
        <span>{onScale(start)}</span>
        <span>{onScale(end)}</span>
      </div>
    </section>
  );
}

/** The positions of known values, in unbroken runs. */
function runsOf(values: (number | null)[]): number[][] {
  const runs: number[][] = [];
  for (const i of range(values.length)) {
    if (values[i] === null) continue;
    if (values[i - 1] == null) runs.push([]);
    runs[runs.length - 1].push(i);
  }
  return runs;
}
