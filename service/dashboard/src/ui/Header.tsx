import { useSignalEffect } from "@preact/signals";
import { CircleQuestionMark, LogOut, Moon, Pause, Play, Sun } from "lucide-preact";
import { signOut } from "../api/client";
import * as format from "../format";
import {
  connection,
  idle,
  incidents,
  isFile,
  isRinging,
  rate,
  stats,
  status,
} from "../state/reports";
import { togglePause } from "../state/stream";
import { dark, helping, paused, tab, toggle } from "../state/view";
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
    const alerts = incidents.value.filter(isRinging).length;
    const name = status.value ? `${status.value.stream} · kref` : "kref";
    document.title = alerts ? `(${alerts}) ${name}` : name;
  });
  return (
    <header>
      <h1>
        <img src="icon.svg" alt="" />
        <span>kref</span>
      </h1>
      <div class="stream">
        <Name text={stream} />
        {stream.startsWith("demo: simulated") && <span class="badge wary">Simulated</span>}
        {status.value?.pinned && !isFile.value && (
          <button
            type="button"
            class="badge wary"
            title="Refits have stopped until it is unpinned"
            onClick={() => (tab.value = "frames")}
          >
            Frame pinned
          </button>
        )}
        <span class={`state ${tone}`} role="status" title={status.value?.detail}>
          {label}
        </span>
      </div>
      <Figures />
      <div class="actions">
        <button type="button" class="pause" hidden={isFile.value} onClick={togglePause}>
          {paused.value ? <Play /> : <Pause />}
          <span>{paused.value ? "Resume" : "Pause"}</span>
        </button>
        <IconButton
          icon={dark.value ? Sun : Moon}
          label={dark.value ? "Light theme" : "Dark theme"}
          onClick={() => toggle(dark)}
        />
        <IconButton icon={CircleQuestionMark} label="Help" onClick={() => toggle(helping)} />
        {status.value?.guarded && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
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
