import { useSignalEffect } from "@preact/signals";
import type { HTMLAttributes } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Rig } from "../../scene/rig";
import { resets } from "../../state/view";

/** The layer that takes the pointer and the keys for a camera. */
export function Surface(props: {
  rig: Rig;
  label: string;
  onEnter?(): void;
  gestures?: HTMLAttributes<HTMLDivElement>;
}) {
  const { rig } = props;
  const element = useRef<HTMLDivElement>(null);
  const resetsSeen = useRef(resets.peek());
  useLayoutEffect(() => rig.attach(element.current as HTMLElement), [rig]);
  useSignalEffect(() => {
    if (resets.value > resetsSeen.current) rig.reset();
  });
  return (
    <div
      ref={element}
      class="surface"
      role="application"
      aria-label={props.label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys move its camera
      tabIndex={0}
      onKeyDown={(event) => {
        if (event.ctrlKey || event.metaKey || event.altKey) return;
        if (event.key === "Enter") props.onEnter?.();
        else if (rig.onKey(event)) event.preventDefault();
      }}
      {...props.gestures}
    />
  );
}
