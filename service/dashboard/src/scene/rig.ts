import { signal } from "@preact/signals";
import { MathUtils, MOUSE, PerspectiveCamera, TOUCH, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import { MARGIN, ROOM } from "../model/home";

export type Pixel = [number, number];

const FIELD_OF_VIEW = 26;
const TURN_STEP = Math.PI / 24;
const PAN_STEP = 40;
const ZOOM_STEP = 0.8;
/** Seen from above, the near side of the room reaches lower than its height. */
const TILT_ALLOWANCE = 1.12;
/** From a corner, so that neither of the level directions hides clusters behind each other. */
const OPENING_DIRECTION = new Vector3(-0.55, 0.48, 1).normalize();

/** A camera that the viewer moves round the room. A flat one only pans and zooms. */
export class Rig {
  readonly camera = new PerspectiveCamera(FIELD_OF_VIEW, 1, 0.01, 1e4);
  private readonly moves = signal(0);
  readonly controls = new OrbitControls(this.camera);
  width = 1;
  height = 1;
  private readonly scratch = new Vector3();

  constructor(readonly flat: boolean) {
    this.controls.zoomToCursor = true;
    this.controls.rotateSpeed = 0.7;
    this.controls.minDistance = 0.05;
    this.controls.maxDistance = 2_000;
    if (flat) {
      this.controls.enableRotate = false;
      this.controls.mouseButtons.LEFT = MOUSE.PAN;
      this.controls.touches.ONE = TOUCH.PAN;
    }
    this.controls.addEventListener("change", () => this.moved());
    this.reset();
  }

  /** Returns a function that lets go of the element. */
  attach(element: HTMLElement): () => void {
    this.controls.connect(element);
    const observer = new ResizeObserver(() => this.resize(element));
    observer.observe(element);
    this.resize(element);
    return () => {
      observer.disconnect();
      this.controls.disconnect();
    };
  }

  reset(): void {
    this.controls.target.set(0, 0, 0);
    this.camera.position.copy(this.flat ? new Vector3(0, 0, 1) : OPENING_DIRECTION);
    this.camera.position.multiplyScalar(this.openingDistance);
    this.controls.update();
    this.moved();
  }

  /** Makes the calling component or effect run again whenever the camera moves. */
  watch(): number {
    return this.moves.value;
  }

  get distance(): number {
    return this.controls.getDistance();
  }

  /** From here the room and its margin fill the view's height. */
  get openingDistance(): number {
    const half = ROOM.y * (1 + MARGIN) * (this.flat ? 1 : TILT_ALLOWANCE);
    return half / Math.tan(MathUtils.degToRad(FIELD_OF_VIEW / 2));
  }

  /** Null behind the camera. */
  toScreen(world: Vector3): Pixel | null {
    const { x, y, z } = this.scratch.copy(world).project(this.camera);
    return Math.abs(z) > 1 ? null : [((x + 1) / 2) * this.width, ((1 - y) / 2) * this.height];
  }

  /** Returns whether the key is one that moves the camera. */
  onKey({ key, shiftKey }: KeyboardEvent): boolean {
    const [x, y] = ARROWS.get(key) ?? [0, 0];
    if (key === "+" || key === "=") this.controls.dollyIn(ZOOM_STEP);
    else if (key === "-") this.controls.dollyOut(ZOOM_STEP);
    else if (!x && !y) return false;
    else if (this.flat || shiftKey) this.controls.pan(-x * PAN_STEP, y * PAN_STEP);
    else if (x) this.controls.rotateLeft(x * TURN_STEP);
    else this.controls.rotateUp(-y * TURN_STEP);
    return true;
  }

  private resize({ clientWidth, clientHeight }: HTMLElement): void {
    this.width = Math.max(1, clientWidth);
    this.height = Math.max(1, clientHeight);
    this.camera.aspect = this.width / this.height;
    this.camera.zoom = Math.min(1, this.camera.aspect / (ROOM.x * 0.93));
    this.camera.updateProjectionMatrix();
    this.moved();
  }

  private moved(): void {
    this.camera.updateMatrixWorld();
    this.moves.value = this.moves.peek() + 1;
  }
}

/** Right and up. */
export const ARROWS = new Map<string, Pixel>([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, 1]],
  ["ArrowDown", [0, -1]],
]);
