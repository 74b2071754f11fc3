import { signal, useSignal } from "@preact/signals";
import { quantile } from "d3-array";
import * as format from "../format";
import { type Bucket, bucketsOf } from "../model/buckets";
import { HIDDEN } from "../model/table";
import { table } from "../state/cloud";
import { announce } from "../state/notice";
import {
  hasEarlier,
  history,
  incidents,
  isFile,
  lastTraffic,
  loadEarlier,
  now,
  timeline,
} from "../state/reports";
import { selectGroup } from "../state/selection";
import { addressOf, incidentId, narrow } from "../state/view";
import { describeFrame, titleOf } from "../wording";
import { shareAcross } from "./parts";

const MINUTE = 60_000;
const SPANS = { "15 min": 15, "6 hours": 360, "2 days": 2_880, "30 days": 43_200 };
const MOST_INCIDENTS = 1_000;

const span = signal<keyof typeof SPANS>("15 min");

function choose(next: keyof typeof SPANS): void {
  span.value = next;
  if (hasEarlier.value) loadEarlier(MOST_INCIDENTS).catch(console.warn);
}

export function Timeline() {
  const hovered = useSignal<number | null>(null);
  const anchor = useSignal<number | null>(null);
  const last = lastTraffic.value;
  if (last === null || isFile.value) return null;
  const longest = SPANS[span.value] * MINUTE;
  // The latest second is still filling, unless the stream has since gone quiet. Silence is drawn
  // for half the span, and then the timeline stops so that its past stays in sight.
  const end = now.value - last > 4_000 ? Math.min(now.value, last + longest / 2) : last;
  const buckets = bucketsOf(timeline.value, end, longest, narrow.value ? 90 : 240);
  const start = buckets[0].start;
  const across = (from: number, to = from) => {
    const [left, right] = [from, to].map((t) =>
      Math.max(0, Math.min(1, (t - start) / (end - start))),
    );
    return { left: `${left * 100}%`, width: `${(right - left) * 100}%` };
  };
  const at = (share: number) => buckets[Math.min(buckets.length - 1, (share * buckets.length) | 0)];
  const shown = at(hovered.value ?? 1);
  const ends = [anchor.value ?? hovered.value ?? 0, hovered.value ?? 0].sort((a, b) => a - b);
  const [from, to] = [at(ends[0]).start, at(ends[1]).end];
  const within = incidents.value.filter((one) => one.end >= start && one.start <= end);
  const rate = (each: number) =>
    each < 100 ? format.number(+each.toPrecision(2)) : format.compact(each);
  return (
    <section class="timeline" aria-label="Timeline">
      <dl>
        <dt>Records / s</dt>
        <dd>{rate(shown.records)}</dd>
        <dt>Anomalies / s</dt>
        <dd>{rate(shown.anomalies)}</dd>
        <dt>Incidents</dt>
        <dd>{within.length}</dd>
      </dl>
      <div
        class="lanes"
        onPointerMove={(event) => (hovered.value = shareAcross(event))}
        onPointerLeave={() => (hovered.value = anchor.value = null)}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          hovered.value = anchor.value = shareAcross(event);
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
              title={`The frame changed at ${format.time(entry.time)}. ${describeFrame(entry)}`}
              style={{ left: across(entry.time).left }}
            />
          ))}
        {hovered.value !== null && <span class="brush" style={across(from, to)} />}
      </div>
      <div class="spans">
        {within.toReversed().map((one) => (
          // biome-ignore lint/a11y/useAnchorContent: it is a bar, and has a label
          <a
            key={one.id}
            href={addressOf(one.id)}
            class={one.severity === "alert" ? "alarm" : "still"}
            title={titleOf(one)}
            aria-label={`Incident ${one.id}`}
            aria-current={one.id === incidentId.value}
            style={across(one.start, one.ongoing ? end : one.end)}
          />
        ))}
      </div>
      <select
        aria-label="Span"
        value={span.value}
        onChange={(event) => choose(event.currentTarget.value as keyof typeof SPANS)}
      >
        {Object.keys(SPANS).map((name) => (
          <option key={name} value={name}>
            Last {name}
          </option>
        ))}
      </select>
      <div class="spread times">
        <span>{format.timeOnScale(start, end - start)}</span>
        <span class="hint">
          {hovered.value === null
            ? "◆ change of frame"
            : `${format.time(shown.start)} · drag to select a period’s points`}
        </span>
        <span>{format.timeOnScale(end, end - start)}</span>
      </div>
    </section>
  );
}

/** Drawn in a box one unit wide for each bucket, with two lanes ten units high. */
function Lanes({ buckets }: { buckets: Bucket[] }) {
  const loads = buckets.map((b) => b.records + b.rejects).filter(Boolean);
  // One burst, such as the end of warm-up, is cut off rather than flatten all the rest.
  const busiest = Math.min(Math.max(...loads, 0), 2 * (quantile(loads, 0.8) ?? 1)) || 1;
  const flagged = (b: Bucket) => b.anomalies && b.anomalies * Math.min(1, busiest / b.records);
  // Stray false alarms stay low: a full bar is at least one record in twenty.
  const strangest = Math.max(...buckets.map(flagged), busiest / 20);
  const bars = (floor: number, height: (bucket: Bucket) => number) =>
    buckets
      .map((b, x) =>
        height(b)
          ? `M${x},${floor}v${-Math.max(0.5, Math.min(1, height(b)) * 8)}h.8V${floor}z`
          : "",
      )
      .join("");
  return (
    <svg viewBox={`0 0 ${buckets.length} 20`} preserveAspectRatio="none" aria-hidden="true">
      <path class="rule" d={`M0,10H${buckets.length}M0,20H${buckets.length}`} />
      <path class="records" d={bars(10, (b) => (b.records + b.rejects) / busiest)} />
      <path class="rejects" d={bars(10, (b) => b.rejects / busiest)} />
      <path class="anomalies" d={bars(20, (b) => b.anomalies / strangest)} />
    </svg>
  );
}

function selectPeriod(from: number, to: number): void {
  const { emitted, flags } = table;
  const slots = table.where((s) => emitted[s] >= from && emitted[s] < to && !(flags[s] & HIDDEN));
  if (slots.length) selectGroup(slots);
  else announce({ title: "No point from that period is on the map" });
}
