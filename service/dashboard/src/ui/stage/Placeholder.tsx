/** What the stage says when it has no points to show. */

import type { ComponentChildren } from "preact";
import * as format from "../../format";
import { connection, status } from "../../state/reports";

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
