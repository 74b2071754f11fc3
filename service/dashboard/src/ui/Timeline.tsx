import { useSignal } from "@preact/signals";
import { quantile } from "d3-array";
import { Fragment } from "preact";
import * as format from "../format";
import { type Bucket, bucketsOf } from "../model/buckets";
import { HIDDEN } from "../model/table";
import { table } from "../state/cloud";
import { announce } from "../state/notice";
import { history, isFile, lastTraffic, now, timeline } from "../state/reports";
import { selectGroup } from "../state/selection";
import { describeFrame } from "../wording";

const BUCKETS = 240;
/** Silence is drawn for this long, and then the timeline stops so that its past stays in sight. */
const SILENCE_MS = 60_000;

export function Timeline() {
  const hovered = useSignal<number | null>(null);
  const anchor = useSignal<number | null>(null);
  const last = lastTraffic.value;
  // The latest second is still filling, unless the stream has since gone quiet.
  const quiet = last === null || now.value - last > 4_000;
  const end = quiet ? Math.min(now.value, (last ?? Infinity) + SILENCE_MS) : last;
  if (last === null || isFile.value) return null;
  const buckets = bucketsOf(timeline.value, end, BUCKETS);
  const start = buckets[0].start;
  const place = (time: number) => `${((time - start) / (end - start)) * 100}%`;
  const at = (share: number) => buckets[Math.min(buckets.length - 1, (share * buckets.length) | 0)];
  const shareOf = (event: PointerEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    return Math.max(0, Math.min(1, (event.clientX - left) / width));
  };
  const shown = at(hovered.value ?? 1);
  const ends = [anchor.value ?? hovered.value ?? 0, hovered.value ?? 0].sort((a, b) => a - b);
  const [from, to] = [at(ends[0]).start, at(ends[1]).end];
  const quality = shown.quality ?? (hovered.value === null ? timeline.value.at(-1)?.quality : null);
  const lanes = [
    ["records", "Records / s", format.compact(shown.records)],
    ["anomalies", "Anomalies / s", format.number(+shown.anomalies.toFixed(1))],
    ["quality", "True to the data", quality?.toFixed(2) ?? "–"],
  ];
  return (
    <section class="timeline" aria-label="Timeline">
      <dl>
        {lanes.map(([lane, name, figure]) => (
          <Fragment key={lane}>
            <dt class={lane}>{name}</dt>
            <dd>{figure}</dd>
          </Fragment>
        ))}
      </dl>
      <div
        class="lanes"
        onPointerMove={(event) => (hovered.value = shareOf(event))}
        onPointerLeave={() => (hovered.value = anchor.value = null)}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          hovered.value = anchor.value = shareOf(event);
        }}
        onPointerUp={() => {
          // The right edge stands for now, though the latest second is not drawn yet.
          if (anchor.value !== null) selectPeriod(from, to === end ? Infinity : to);
          anchor.value = null;
        }}
      >
        <Lanes buckets={buckets} />
        {history.value?.frames
          .filter(({ time }) => time > start && time <= end)
          .map((entry) => (
            <span
              key={`${entry.time} ${entry.id}`}
              class="reframed"
              title={`New frame at ${format.time(entry.time)}. ${describeFrame(entry)}`}
              style={{ left: place(entry.time) }}
            />
          ))}
        {hovered.value !== null && (
          <span class="brush" style={{ left: place(from), width: place(start + to - from) }} />
        )}
      </div>
      <div class="times">
        <span>{format.time(start)}</span>
        <span>
          {hovered.value === null
            ? "◆ new frame"
            : `${format.time(shown.start)} · drag to select a period’s points`}
        </span>
        <span>{format.time(end)}</span>
      </div>
    </section>
  );
}

/** Drawn in a box one unit wide for each bucket, with three lanes ten units high. */
function Lanes({ buckets }: { buckets: Bucket[] }) {
  const loads = buckets.map((b) => b.records + b.rejects).filter(Boolean);
  // One burst, such as the end of warm-up, is cut off rather than flatten all the rest.
  const busiest = Math.min(Math.max(...loads, 1), 2 * (quantile(loads, 0.8) ?? 1));
  const flagged = (b: Bucket) => b.anomalies * Math.min(1, busiest / b.records);
  // Stray false alarms stay low: a full bar is at least one record in twenty.
  const strangest = Math.max(...buckets.map(flagged), busiest / 20);
  const worst = Math.min(...buckets.map((b) => b.quality ?? 1), 0.7);
  const bars = (floor: number, height: (bucket: Bucket) => number) =>
    buckets
      .map((b, x) =>
        height(b)
          ? `M${x},${floor}v${-Math.max(0.5, Math.min(1, height(b)) * 8)}h.8V${floor}z`
          : "",
      )
      .join("");
  const line = buckets.map(({ quality }, x) => {
    if (quality === null) return "";
    const pen = buckets[x - 1]?.quality == null ? "M" : "L";
    return `${pen}${x},${22 + (7 * (1 - quality)) / (1 - worst)}h.8`;
  });
  return (
    <svg viewBox={`0 0 ${buckets.length} 30`} preserveAspectRatio="none" aria-hidden="true">
      <path
        class="rule"
        d={`M0,10H${buckets.length}M0,20H${buckets.length}M0,30H${buckets.length}`}
      />
      <path class="records" d={bars(10, (b) => (b.records + b.rejects) / busiest)} />
      <path class="rejects" d={bars(10, (b) => b.rejects / busiest)} />
      <path class="anomalies" d={bars(20, (b) => b.anomalies / strangest)} />
      <path class="quality" d={line.join("")} />
    </svg>
  );
}

function selectPeriod(from: number, to: number): void {
  const { emitted, flags } = table;
  const slots = table.where((s) => emitted[s] >= from && emitted[s] < to && !(flags[s] & HIDDEN));
  if (slots.length) selectGroup(slots);
  else announce({ title: "No point from that period is on the map" });
}
