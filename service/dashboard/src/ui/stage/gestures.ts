import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import type { ViewName } from "../../api/types";
import { pointAt, pointsWithin } from "../../scene/locate";
import type { Pixel, Rig } from "../../scene/rig";
import { clearSelection, selectGroup, selectPoint } from "../../state/selection";
import { lassoing } from "../../state/view";

const CLICK_PIXELS = 4;
const FINGER_PIXELS = 24;
const LASSO_STEP_PIXELS = 6;
const MAX_LASSO_CORNERS = 1_000;
/** Finding a point passes over them all, so it waits for the pointer to rest. */
const HOVER_MS = 70;

function apart(a: Pixel, b: Pixel): number {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}

/** Hover, click and lasso. Any other drag is the camera's. */
export function useGestures(view: ViewName, rig: Rig) {
  const outline = useSignal<Pixel[]>([]);
  const hovered = useSignal<number | null>(null);
  const pressed = useRef<Pixel | null>(null);
  const timer = useRef(0);
  const unhover = () => {
    clearTimeout(timer.current);
    hovered.value = null;
  };
  const release = () => {
    pressed.current = null;
    outline.value = [];
    rig.controls.enabled = true;
  };
  const gestures = {
    onPointerDownCapture(event: PointerEvent) {
      unhover();
      if (event.button !== 0) return;
      pressed.current = [event.offsetX, event.offsetY];
      if (!event.shiftKey && !lassoing.value) return;
      rig.controls.enabled = false;
      outline.value = [pressed.current];
      (event.target as Element).setPointerCapture(event.pointerId);
    },
    onPointerMove(event: PointerEvent) {
      const pixel: Pixel = [event.offsetX, event.offsetY];
      const corners = outline.value;
      if (pressed.current && apart(pressed.current, pixel) > CLICK_PIXELS) pressed.current = null;
      if (corners.length) {
        const farEnough = apart(corners[corners.length - 1], pixel) > LASSO_STEP_PIXELS;
        if (farEnough && corners.length < MAX_LASSO_CORNERS) outline.value = [...corners, pixel];
      } else if (!event.buttons) {
        clearTimeout(timer.current);
        timer.current = setTimeout(() => (hovered.value = pointAt(view, rig, pixel)), HOVER_MS);
      }
    },
    onPointerUp({ pointerType }: PointerEvent) {
      if (pressed.current) {
        const slot = pointAt(
          view,
          rig,
          pressed.current,
          pointerType === "touch" ? FINGER_PIXELS : undefined,
        );
        if (slot === null) clearSelection();
        else selectPoint(slot);
      } else if (outline.value.length) {
        selectGroup(pointsWithin(view, rig, outline.value));
        lassoing.value = false;
      }
      release();
    },
    onPointerCancel: release,
    onPointerLeave: unhover,
  };
  return { gestures, outline, hovered };
}
