import * as format from "../../format";
import { history } from "../../state/reports";
import { describeFrame } from "../../wording";
import { Empty } from "../parts";

export function Frames() {
  if (!history.value?.frames.length) {
    return <Empty title="No frame yet">The first is fitted when warm-up ends.</Empty>;
  }
  const { frames, current, pinned } = history.value;
  const inUse = frames.findLast(({ id }) => id === current);
  return (
    <>
      <p class="muted">
        A frame fixes how values become positions, so the map stays put. Pin one, roll back or refit
        with <code>kref frames</code>.
      </p>
      <ol class="frames">
        {frames.toReversed().map((entry) => (
          <li key={`${entry.time} ${entry.id}`} class={entry === inUse ? "current" : ""}>
            <div class="spread">
              <strong>{format.time(entry.time)}</strong>
              {entry === inUse && <span class="badge accent">{pinned ? "Pinned" : "In use"}</span>}
            </div>
            <p>{describeFrame(entry)}</p>
            <p class="muted">
              <code>{entry.id}</code> · fitted to {format.counted(entry.records, "record")}
            </p>
          </li>
        ))}
      </ol>
    </>
  );
}
