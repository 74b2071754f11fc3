/** What the stage says when it has no points, or when they are not the whole story. */

import type { ComponentChildren } from "preact";
import * as format from "../../format";
import { census } from "../../state/cloud";
import { notice } from "../../state/notice";
import { connection, idle, isFile, lastTraffic, now, stats, status } from "../../state/reports";
import { waitingPoints } from "../../state/stream";
import { paused } from "../../state/view";

export function Placeholder() {
  const current = status.value;
  if (!current || connection.value === "lost") {
    const title = connection.value === "lost" ? "The service is not answering" : "Connecting";
    return <Card title={title}>This page keeps trying by itself.</Card>;
  }
  if (current.state === "starting") return <Card title="Starting">{current.detail}</Card>;
  if (current.state === "waiting")
    return <Card title="The service is waiting">{current.detail}</Card>;
  if (current.state !== "warming_up") {
    return <Card title="No points yet">The map is ready. Records appear here as they arrive.</Card>;
  }
  const { warmup_records: records, warmup_target: target } = current;
  return (
    <Card title={records ? "Learning what this stream looks like" : "Waiting for the first record"}>
      {current.detail}
      <progress aria-label="Warm-up" value={records} max={target} />
      <small>
        {format.count(Math.min(records, target))} of {format.counted(target, "record")}
      </small>
    </Card>
  );
}

export function Card({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="placeholder">
      <img src="icon.svg" alt="" />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

function caveat(): { tone: string; title: string; detail: string } | null {
  if (!census.value.held) return null;
  if (connection.value === "lost") {
    return { tone: "bad", title: "Disconnected", detail: "The map is out of date. Reconnecting…" };
  }
  if (paused.value) {
    const detail = `${format.counted(waitingPoints.value, "point")} waiting. The service runs on.`;
    return { tone: "still", title: "Paused", detail };
  }
  const { state, detail = "" } = status.value ?? {};
  if (state === "waiting") return { tone: "bad", title: "Waiting", detail };
  if (state === "calibrating") return { tone: "wary", title: "Calibrating", detail };
  if (stats.value && idle.value && !isFile.value && lastTraffic.value !== null) {
    const silence = format.duration(now.value - lastTraffic.value);
    return { tone: "still", title: "Idle", detail: `No records for ${silence}.` };
  }
  return null;
}

export function Messages() {
  const lasting = caveat();
  const passing = notice.value;
  return (
    <div class="messages">
      <div aria-live="polite">
        {passing && (
          <p class={`message ${passing.failed ? "bad" : "accent"}`}>
            <strong>{passing.title}</strong> {format.clip(passing.detail ?? "", 240)}
          </p>
        )}
      </div>
      {lasting && (
        <p class={`message ${lasting.tone}`}>
          <strong>{lasting.title}</strong> {lasting.detail}
        </p>
      )}
    </div>
  );
}
