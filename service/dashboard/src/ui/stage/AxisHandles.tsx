import { useRef } from "preact/hooks";
import { Vector3 } from "three";
import type { Axis } from "../../api/types";
import { ARROWS, type Pixel, type Rig } from "../../scene/rig";
import { axes, focusedAxis, fullLength, moveAxis, toggleAxis } from "../../state/axes";
import { features, glide, goHome, labelOf } from "../../state/cloud";
import { labeller } from "./labels";

const MAX_DRAWN = 16;
/** Among many axes, those shorter than this share of the longest would only crowd the middle. */
const SHORTEST = 0.06;
/** The length of the longest axis, in world units. */
const REACH = 1.12;
const EDGE = 12;
const TURN_STEP = Math.PI / 18;
const SCALE_STEP = 1.15;

/** The longest axes, and the one in focus, drawn from the middle of the cloud. */
export function AxisHandles({ rig }: { rig: Rig }) {
  const grip = useRef<Pixel | null>(null);
  rig.watch();
  const origin = rig.toScreen(new Vector3());
  const unit = rig.toScreen(new Vector3(REACH, 0, 0));
  if (!origin || !unit) return null;
  const pixels = (unit[0] - origin[0]) / fullLength.value;
  const tipOf = ([x, y]: Axis): Pixel => [origin[0] + x * pixels, origin[1] - y * pixels];

  const rank = (i: number) => (i === focusedAxis.value ? Infinity : Math.hypot(...axes.value[i]));
  const shortest = axes.value.length > MAX_DRAWN ? fullLength.value * SHORTEST : 0;
  const longest = axes.value
    .flatMap((_, position) => (rank(position) > shortest ? position : []))
    .sort((a, b) => rank(b) - rank(a))
    .slice(0, MAX_DRAWN);
  const place = labeller(
    rig,
    longest.map((position) => tipOf(axes.value[position])),
  );
  const drawn = longest
    .map((position) => {
      const { name } = features.value[position];
      const tip = tipOf(axes.value[position]);
      return { position, name, tip, label: place(labelOf(name), tip, tip[0] < origin[0] ? -1 : 1) };
    })
    // Reordering the elements would take the pointer and the focus from the one being moved.
    .sort((a, b) => a.position - b.position);

  /** A tip stops short of the view's edge, where it could not be taken hold of again. */
  const moveTip = (position: number, [x, y]: Pixel) => {
    const inside = (value: number, size: number) => Math.max(EDGE, Math.min(size - EDGE, value));
    moveAxis(position, [
      (inside(x, rig.width) - origin[0]) / pixels,
      (origin[1] - inside(y, rig.height)) / pixels,
    ]);
  };
  const onKey = (position: number, event: KeyboardEvent) => {
    const arrow = ARROWS.get(event.key);
    if (event.key === "Enter") toggleAxis(position);
    if (!arrow) return;
    event.preventDefault();
    const [x, y] = axes.value[position];
    const angle = Math.atan2(y, x) - arrow[0] * TURN_STEP;
    const room = Math.min(rig.width, rig.height) / 2 - EDGE;
    const longest = Math.max(Math.hypot(x, y), room / pixels);
    const length = Math.min(Math.hypot(x, y) * SCALE_STEP ** arrow[1], longest);
    moveTip(position, tipOf([length * Math.cos(angle), length * Math.sin(angle)]));
  };
  return (
    <svg class="layer axes" aria-label="Axes">
      {drawn.map(({ position, name, tip: [x, y], label }) => (
        <g key={name} class={position === focusedAxis.value ? "axis focused" : "axis"}>
          <line x1={origin[0]} y1={origin[1]} x2={x} y2={y} />
          {label && (
            <text x={label.x} y={label.y}>
              {label.text}
            </text>
          )}
          {/* biome-ignore lint/a11y/useSemanticElements: SVG has no button */}
          <circle
            cx={x}
            cy={y}
            r="5"
            role="button"
            tabindex={0}
            aria-label={`Axis ${name}`}
            onFocus={() => (focusedAxis.value = position)}
            onPointerDown={(event) => {
              grip.current = [event.clientX - x, event.clientY - y];
              event.currentTarget.setPointerCapture(event.pointerId);
            }}
            onPointerMove={({ clientX, clientY }) => {
              const held = grip.current;
              if (held) moveTip(position, [clientX - held[0], clientY - held[1]]);
            }}
            onLostPointerCapture={() => {
              grip.current = null;
              keepInSight();
            }}
            onDblClick={() => toggleAxis(position)}
            onKeyDown={(event) => onKey(position, event)}
          >
            <title>{`${name}\nLeft and right turn it, up and down scale it, Enter switches it off.`}</title>
          </circle>
        </g>
      ))}
    </svg>
  );
}

function keepInSight(): void {
  glide(["hov3"], () => goHome("hov3", false));
}
