import { FLOOR, HEADROOM, MARGIN, ROOM } from "../model/home";
import { ANOMALY, HIDDEN, LIT, SELECTED } from "../model/table";
import { MAX_CATEGORIES } from "../state/colour";
import { RAMP_STOPS } from "./palette";

export const COLOUR_MODES = { score: 0, age: 1, number: 2, category: 3, cluster: 4 };

export const vertexShader = /* glsl */ `
  precision highp float;
  precision highp int;

  in vec3 position;
  in vec3 origin;
  in float tint;
  in uint flags;
  in uint order;

  uniform mat4 projectionMatrix, viewMatrix, home, oldHome;
  uniform float progress, pulling, raised, size, pixel, opacity, fading, held;
  uniform float ringSize, recent, unrevealed, unsettled, focus;
  uniform uint emphasis, arrived, arrivedAtMove;
  uniform int mode;
  uniform vec3 ramp[${RAMP_STOPS}], categories[${MAX_CATEGORIES}], neutral, alarm;

  flat out vec4 colour;
  flat out float diameter, ringed;

  vec3 pullIn(vec3 point) {
    if (pulling == 0.0) return point;
    float height = point.y - (${FLOOR});
    if (raised > 0.0) point.y = 0.0;
    float reach = max(1.0, length(point / vec3(${ROOM.toArray().join()})));
    float excess = log(reach);
    point *= (1.0 + ${MARGIN} * excess / (${MARGIN} + excess)) / reach;
    if (raised > 0.0) point.y = ${FLOOR} + height / length(vec2(1.0, height / ${HEADROOM}));
    return point;
  }

  vec3 onRamp(float share) {
    float place = clamp(share, 0.0, 0.9999) * ${RAMP_STOPS - 1}.0;
    return mix(ramp[int(place)], ramp[int(place) + 1], fract(place));
  }

  void main() {
    float age = float(arrived - order);
    if ((flags & ${HIDDEN}u) != 0u || age < unrevealed) {
      gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
      gl_PointSize = 1.0;
      return;
    }
    bool anomaly = (flags & ${ANOMALY}u) != 0u;
    bool selected = (flags & (emphasis | ${SELECTED}u)) != 0u;
    bool dimmed = emphasis != 0u && !selected;
    bool lit = (flags & emphasis & ${LIT}u) != 0u;
    bool byField = mode == ${COLOUR_MODES.number} || mode == ${COLOUR_MODES.category};

    // Anomalies step back after a while, so that the map shows what is wrong now.
    float stale = selected ? 0.0 : dimmed ? 1.0 : smoothstep(recent, recent * 1.4 + 1.0, age);

    vec3 world = pullIn((home * vec4(position, 1.0)).xyz);
    if (progress < 1.0 && arrived - order >= arrived - arrivedAtMove) {
      world = mix(pullIn((oldHome * vec4(origin, 1.0)).xyz), world, progress);
    }
    vec4 clip = projectionMatrix * viewMatrix * vec4(world, 1.0);
    float nearness = clamp(focus / clip.w, 0.7, 1.6);
    // Depth is a matter of rank: what deserves attention covers the rest, wherever it lies.
    // It must be exactly equal within a rank, or faint edges would punch holes in their peers.
    float rank = dimmed ? 0.75 : anomaly && stale < 1.0 ? 0.25 : 0.5;
    gl_Position = vec4(clip.xy / clip.w, clip.w > 0.0 ? rank : 2.0, 1.0);

    float old = min(age / held, 1.0);
    float fresh = clamp((unsettled - age) / max(unsettled - unrevealed, 1.0), 0.0, 1.0);
    vec3 fill = mode == ${COLOUR_MODES.age} ? onRamp(1.0 - old)
      : !byField && (anomaly || lit) ? alarm
      : tint < 0.0 ? neutral
      : mode >= ${COLOUR_MODES.category} ? categories[int(tint)]
      : onRamp(tint);
    float alpha = anomaly ? 1.0 - 0.5 * stale : opacity * (1.0 - 0.7 * fading * old);
    alpha = dimmed ? alpha * (anomaly ? 0.35 : 0.6) : emphasis != 0u ? max(alpha, 0.85) : mix(alpha, 1.0, fresh);
    colour = vec4(dimmed ? mix(fill, neutral, 0.35) : fill, alpha);

    ringed = anomaly ? 1.0 : 0.0;
    diameter = pixel * nearness * (anomaly ? mix(ringSize, 5.5, stale) : lit ? max(size, 4.5) : size);
    diameter *= 1.0 + fresh * fresh * 0.7;
    gl_PointSize = diameter + 1.0;
  }
`;

export const fragmentShader = /* glsl */ `
  precision highp float;

  uniform vec3 alarm;
  uniform float pixel;

  flat in vec4 colour;
  flat in float diameter, ringed;
  out vec4 fragment;

  void main() {
    float radius = diameter / 2.0;
    float away = length(gl_PointCoord - 0.5) * (diameter + 1.0);
    float disc = clamp(radius + 0.5 - away, 0.0, 1.0);
    float core = mix(disc, clamp(radius * 0.46 + 0.5 - away, 0.0, 1.0), ringed);
    float ring = ringed * disc * clamp(away - radius + 1.1 * pixel + 0.5, 0.0, 1.0);
    float alpha = max(core, ring) * colour.a;
    if (alpha < 0.02) discard;
    fragment = vec4(core > ring ? colour.rgb : alarm, alpha);
  }
`;
