/** What the stage says when its points are not the whole story. */

import * as format from "../../format";
import { census } from "../../state/cloud";
import { notice } from "../../state/notice";
import { connection, idle, isFile, lastTraffic, now, stats, status } from "../../state/reports";
import { waitingPoints } from "../../state/stream";
import { paused } from "../../state/view";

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
          <p class="message accent">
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
