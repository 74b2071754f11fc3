import { effect } from "@preact/signals";
import {
  BufferAttribute,
  BufferGeometry,
  DynamicDrawUsage,
  GLSL3,
  IntType,
  MathUtils,
  Matrix4,
  Points,
  RawShaderMaterial,
  Sphere,
  WebGLRenderer,
} from "three";
import type { ViewName } from "../api/types";
import { homeMatrix } from "../model/home";
import { MAX_POINTS } from "../model/table";
import { type CloudListener, type Drawn, homes, listeners, table } from "../state/cloud";
import { tint } from "../state/colour";
import { reducedMotion } from "../state/view";
import { Arrival } from "./arrival";
import { currentLook } from "./look";
import { Pacer } from "./pacer";
import type { Rig } from "./rig";
import { fragmentShader, vertexShader } from "./shaders";

const GLIDE_MS = 900;
/** The size of view in which dots have their nominal size. */
const LAPTOP = { width: 1000, height: 650 };

/** Draws the table's points in one view, straight from the table's own arrays. */
export class Dots implements CloudListener {
  private readonly renderer: WebGLRenderer;
  private readonly geometry = new BufferGeometry();
  private readonly material = new RawShaderMaterial({
    glslVersion: GLSL3,
    vertexShader,
    fragmentShader,
    transparent: true,
  });
  private readonly points = new Points(this.geometry, this.material);
  private readonly attributes = new Map<Drawn | "origin", BufferAttribute>();
  private readonly pacer = new Pacer((now) => this.draw(now));
  private readonly arrival = new Arrival(table.arrived);
  private readonly stops: (() => void)[];
  private glideStart = -Infinity;
  private lastDraw = 0;

  /** Throws if the browser has no WebGL 2. */
  constructor(
    canvas: HTMLCanvasElement,
    private readonly view: ViewName,
    private readonly rig: Rig,
  ) {
    this.renderer = new WebGLRenderer({ canvas, alpha: true });
    this.bind(view, "position", table[view], 3);
    this.bind("origin", "origin", new Float32Array(MAX_POINTS * 3), 3);
    this.bind("tint", "tint", tint, 1);
    this.bind("flags", "flags", table.flags, 1);
    this.bind("order", "order", table.order, 1);
    // Three would otherwise pass over every point to measure them.
    this.geometry.boundingSphere = new Sphere();
    this.points.frustumCulled = false;
    this.set({ oldHome: new Matrix4(), arrivedAtMove: 0 });
    canvas.addEventListener("webglcontextrestored", () => this.pacer.now());
    listeners.add(this);
    this.stops = [
      effect(() => {
        this.set(currentLook());
        this.pacer.soon();
      }),
      effect(() => {
        const home = homes[view].value;
        this.set({ home: home ? homeMatrix(home) : new Matrix4(), raised: home?.raised ? 1 : 0 });
        rig.watch();
        this.points.visible = home !== null;
        this.pacer.now();
      }),
    ];
  }

  onChange(from: number, to: number, arrays?: Drawn[]): void {
    for (const name of arrays ?? ([this.view, "tint", "flags", "order"] as const)) {
      this.upload(name, from, to);
    }
    if (arrays) this.pacer.now();
    else this.pacer.soon();
  }

  onBeforeMove(views: ViewName[]): void {
    const home = homes[this.view].peek();
    if (!home || !views.includes(this.view) || reducedMotion.matches) return;
    this.attributes.get("origin")?.set(table[this.view]);
    this.upload("origin", 0, table.size);
    this.set({ oldHome: homeMatrix(home), arrivedAtMove: table.arrived >>> 0 });
    this.glideStart = Infinity;
  }

  dispose(): void {
    listeners.delete(this);
    for (const stop of this.stops) stop();
    this.pacer.stop();
    this.geometry.dispose();
    this.material.dispose();
    this.renderer.dispose();
    this.renderer.forceContextLoss();
  }

  private draw(now: number): void {
    const { width, height, distance, openingDistance } = this.rig;
    const canvas = this.renderer.domElement;
    const density = Math.min(devicePixelRatio, 2);
    const [wide, tall] = [Math.floor(width * density), Math.floor(height * density)];
    if (canvas.width !== wide || canvas.height !== tall) this.renderer.setSize(wide, tall, false);

    // A glide starts with its first frame, since placing the points may have taken a while.
    this.glideStart = Math.min(this.glideStart, now);
    const progress = MathUtils.smootherstep(now - this.glideStart, 0, GLIDE_MS);
    if (!reducedMotion.matches) this.arrival.advance(table.arrived, (now - this.lastDraw) / 1000);
    this.lastDraw = now;
    const zoom = MathUtils.clamp((openingDistance / distance) ** 0.3, 0.8, 1.8);
    this.set({
      progress,
      arrived: table.arrived >>> 0,
      unrevealed: this.arrival.unrevealed,
      unsettled: this.arrival.unsettled,
      pixel: density * Math.min(width / LAPTOP.width, height / LAPTOP.height) ** 0.55,
      focus: distance * zoom,
    });
    this.geometry.setDrawRange(0, table.size);
    this.renderer.render(this.points, this.rig.camera);
    if (progress < 1) this.pacer.now();
    else if (this.arrival.active) this.pacer.soon();
  }

  private bind(key: Drawn | "origin", name: string, array: BufferAttribute["array"], size: number) {
    const attribute = new BufferAttribute(array, size).setUsage(DynamicDrawUsage);
    if (!(array instanceof Float32Array)) attribute.gpuType = IntType;
    this.attributes.set(key, attribute);
    this.geometry.setAttribute(name, attribute);
  }

  /** Keeps one range an array, since a hidden tab goes on taking points without drawing. */
  private upload(key: Drawn | "origin", from: number, to: number): void {
    const attribute = this.attributes.get(key);
    if (!attribute || from === to) return;
    const pending = attribute.updateRanges.pop();
    const start = Math.min(from * attribute.itemSize, pending?.start ?? Infinity);
    const end = Math.max(to * attribute.itemSize, pending ? pending.start + pending.count : 0);
    attribute.addUpdateRange(start, end - start);
    attribute.needsUpdate = true;
  }

  private set(values: Record<string, unknown>): void {
    for (const [name, value] of Object.entries(values)) {
      this.material.uniforms[name] ??= { value };
      this.material.uniforms[name].value = value;
    }
  }
}
