import { axes, discardAxes, draftQuality, edited, isOn } from "../../state/axes";
import { frame } from "../../state/cloud";
import { applyAxes, replaced, restoreFittedAxes, undoAxes } from "../../state/frames";
import { Action } from "../parts";

/** Applies the viewer's axes, and takes them back. Its buttons keep their places and the focus. */
export function AxesBar() {
  const [own, applied] = [edited.value, frame.value?.axes_applied];
  const undoable = applied && replaced.value;
  if (!own && !applied) return null;
  const quality = draftQuality.value;
  return (
    <div class="axes-bar">
      <p>
        <strong>{own ? "Your own axes" : "Axes set by hand, for everyone"}</strong>
        {quality !== null && (
          <span class="muted"> Roughly {quality.toFixed(2)} true to the data</span>
        )}
      </p>
      {!own && undoable && !undoable.fitted && (
        <Action run={restoreFittedAxes}>Use fitted axes</Action>
      )}
      <Action run={own ? discardAxes : undoable ? undoAxes : restoreFittedAxes}>
        {own ? "Discard" : undoable ? "Undo" : "Use fitted axes"}
      </Action>
      <Action primary run={own && axes.value.some(isOn) ? applyAxes : null}>
        Apply for everyone
      </Action>
    </div>
  );
}
