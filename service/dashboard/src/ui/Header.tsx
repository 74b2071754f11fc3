import { useSignalEffect } from "@preact/signals";
import { CircleQuestionMark, Moon, Pause, Play, Sun } from "lucide-preact";
import * as format from "../format";
import { connection, idle, isFile, rate, stats, status } from "../state/reports";
import { togglePause } from "../state/stream";
import { dark, helping, paused, toggle } from "../state/view";
import { IconButton, Name } from "./parts";

function condition(): [label: string, tone: string] {
  if (connection.value === "lost") return ["Disconnected", "bad"];
  if (!status.value) return ["Connecting", "still"];
  if (paused.value) return ["Paused", "still"];
  if (isFile.value && status.value.state !== "starting") return ["File", "accent"];
  const conditions = {
    starting: ["Starting", "still"],
    warming_up: ["Warming up", "wary"],
    calibrating: ["Calibrating", "wary"],
    waiting: ["Waiting", "bad"],
    running: stats.value && idle.value ? ["Idle", "still"] : ["Live", "good"],
  } satisfies Record<string, [string, string]>;
  return conditions[status.value.state];
}

export function Header() {
  const stream = status.value?.stream ?? "";
  const [label, tone] = condition();
  useSignalEffect(() => {
    document.title = status.value ? `${status.value.stream} · kref` : "kref";
  });
  return (
    <header>
      <h1>
        <img src="icon.svg" alt="" />
        kref
      </h1>
      <div class="stream">
        <Name text={stream} />
        {stream.startsWith("demo: simulated") && <span class="badge wary">Simulated data</span>}
        <span class={`state ${tone}`} role="status" title={status.value?.detail}>
          {label}
        </span>
      </div>
      <Figures />
      <div class="actions">
        <button type="button" class="pause" hidden={isFile.value} onClick={togglePause}>
          {paused.value ? <Play /> : <Pause />}
          {paused.value ? "Resume" : "Pause"}
        </button>
        <IconButton
          icon={dark.value ? Sun : Moon}
          label={dark.value ? "Light theme" : "Dark theme"}
          onClick={() => toggle(dark)}
        />
        <IconButton icon={CircleQuestionMark} label="Help" onClick={() => toggle(helping)} />
      </div>
    </header>
  );
}

function Figures() {
  const totals = stats.value;
  if (!totals) return <dl class="figures" />;
  const figures: [string, number][] = [
    ["per second", rate.value],
    [totals.projected === 1 ? "record" : "records", totals.projected],
    [totals.anomalies === 1 ? "anomaly" : "anomalies", totals.anomalies],
    ["rejected", totals.rejected],
  ];
  return (
    <dl class={`figures ${connection.value}`}>
      {figures.slice(isFile.value ? 1 : 0).map(([name, figure]) => (
        <div key={name} title={format.count(figure)}>
          <dt>{name}</dt>
          <dd>{figure > 0 && figure < 10 ? +figure.toFixed(1) : format.compact(figure)}</dd>
        </div>
      ))}
    </dl>
  );
}
