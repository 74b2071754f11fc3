import { useSignalEffect } from "@preact/signals";
import { X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { helping } from "../state/view";
import { IconButton } from "./parts";
import { SHORTCUTS } from "./shortcuts";

const GESTURES = [
  { keys: ["Drag", "←", "→", "↑", "↓"], does: "Rotate" },
  { keys: ["Right-drag", "Shift + arrows"], does: "Pan" },
  { keys: ["Scroll", "+", "−"], does: "Zoom" },
  { keys: ["Click", "Enter"], does: "Inspect a point" },
  { keys: ["Shift + drag"], does: "Lasso a group" },
];

export function Help() {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = () => (helping.value = false);
  useSignalEffect(() => (helping.value ? dialog.current?.showModal() : dialog.current?.close()));
  return (
    <dialog ref={dialog} class="help" aria-labelledby="help-title" onClose={close}>
      <div class="spread">
        <h2 id="help-title">Reading the map</h2>
        <IconButton icon={X} label="Close" onClick={close} />
      </div>
      <div class="columns">
        <dl class="terms">
          <dt>Every dot is a record</dt>
          <dd>
            Records that are alike in all their fields land near each other, and form the named
            clusters. Older dots are fainter.
          </dd>
          <dt>Orange rings are anomalies</dt>
          <dd>
            They stand above the cloud, the higher the stranger, over the place where they would
            lie. Click one to see which fields are to blame.
          </dd>
          <dt>The frame keeps the map still</dt>
          <dd>
            It fixes how values become positions. When traffic changes for good, a new frame is
            fitted, lined up with the old one and announced.
          </dd>
          <dt>“True to the data”</dt>
          <dd>
            The correlation between distances in the view and distances over all the fields, where 1
            is perfect. PCA’s figure, on the same records, is beside it.
          </dd>
        </dl>
        <dl class="keys">
          {[...GESTURES, ...SHORTCUTS].map(({ keys, does }) => (
            <div key={does} class="spread">
              <dt>{does}</dt>
              <dd>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </dd>
            </div>
          ))}
        </dl>
      </div>
      <p class="muted">
        <a href="docs">API</a> · <a href="metrics">Metrics</a> · <a href="licences.txt">Licences</a>
      </p>
    </dialog>
  );
}
