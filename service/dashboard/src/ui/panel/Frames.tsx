import { Pin, PinOff, Undo2 } from "lucide-preact";
import * as format from "../../format";
import { pin, rollBack, unpin } from "../../state/frames";
import { history, isFile } from "../../state/reports";
import { describeFrame } from "../../wording";
import { Action, Empty } from "../parts";

export function Frames() {
  if (!history.value?.frames.length) {
    return <Empty title="No frame yet">The first is fitted when warm-up ends.</Empty>;
  }
  const { frames, current, pinned } = history.value;
  const inUse = frames.findLast(({ id }) => id === current);
  return (
    <>
      <p class="muted">
        A frame fixes how values become positions, so the map stays put.{" "}
        {pinned
          ? "This one is pinned: kref fits no other, however the stream changes."
          : "kref fits another when the stream has changed for good."}
      </p>
      {!isFile.value && (
        <div class="buttons">
          <Action run={pinned ? unpin : pin}>
            {pinned ? <PinOff /> : <Pin />}
            {pinned ? "Unpin" : "Pin"}
          </Action>
          {frames.length > 1 && (
            <Action run={rollBack}>
              <Undo2 /> Roll back and pin
            </Action>
          )}
        </div>
      )}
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
