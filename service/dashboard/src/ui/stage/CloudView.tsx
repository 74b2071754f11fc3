import { computed, type Signal, useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import type { ViewName } from "../../api/types";
import { FLOOR } from "../../model/home";
import { Dots } from "../../scene/dots";
import { pointAt } from "../../scene/locate";
import { type Pixel, Rig } from "../../scene/rig";
import { homes } from "../../state/cloud";
import { selectPoint } from "../../state/selection";
import { lassoing } from "../../state/view";
import { AxisHandles } from "./AxisHandles";
import { Backdrop } from "./Backdrop";
import { Caption } from "./Caption";
import { Clusters } from "./Clusters";
import { useGestures } from "./gestures";
import { Heights } from "./Heights";
import { Callout, Hover, Marks } from "./Marks";
import { Card } from "./Placeholder";
import { Surface } from "./Surface";

/** They outlive the views, so that a camera is where the viewer left it. */
const RIGS = { kref: new Rig(false), hov3: new Rig(true) };

const isRaised = computed(() => !!homes.kref.value?.raised);

export function CloudView({ view }: { view: ViewName }) {
  const rig = RIGS[view];
  const canvas = useRef<HTMLCanvasElement>(null);
  const failed = useSignal(false);
  const { gestures, outline, hovered } = useGestures(view, rig);
  useEffect(() => {
    let dots: Dots | undefined;
    try {
      dots = new Dots(canvas.current as HTMLCanvasElement, view, rig);
    } catch {
      failed.value = true;
    }
    return () => dots?.dispose();
  }, [view, rig]);

  if (failed.value) {
    return (
      <Card title="This browser cannot draw the map">
        It needs WebGL 2. Turn on hardware acceleration or try another browser. Incidents, fields
        and the timeline work without it.
      </Card>
    );
  }
  const raised = view === "kref" && isRaised.value;
  const inspectMiddle = () => {
    const slot = pointAt(view, rig, [rig.width / 2, rig.height / 2], Infinity);
    if (slot !== null) selectPoint(slot);
  };
  return (
    <div class={`view ${view} ${lassoing.value ? "lassoing" : ""}`}>
      <Backdrop rig={rig} dashed level={raised ? FLOOR : 0} />
      {raised && <Heights rig={rig} />}
      <canvas ref={canvas} />
      <Surface
        rig={rig}
        label={view === "kref" ? "3D map" : "2D axes"}
        gestures={gestures}
        onEnter={inspectMiddle}
      />
      {view === "kref" && <Clusters rig={rig} />}
      <Marks view={view} rig={rig} />
      {view === "hov3" && <AxisHandles rig={rig} />}
      {view === "kref" && <Callout view={view} rig={rig} />}
      <Outline corners={outline} />
      <Hover view={view} rig={rig} slot={hovered} />
      <Caption view={view} />
    </div>
  );
}

function Outline({ corners }: { corners: Signal<Pixel[]> }) {
  return (
    <svg class="layer" aria-hidden="true">
      <polygon class="lasso" points={corners.value.join(" ")} />
    </svg>
  );
}
