const AMBIENT_MS = 30;
const SLOW_FRAME_MS = 40;
const SLOWEST_MS = 2_000;

/**
 * Draws only when asked to.
 *
 * What the viewer does is drawn at once. Ambient motion gets half the frames or, where drawing is
 * slow, about a third of the time, so that a page left open does not keep a processor busy.
 */
export class Pacer {
  private request = 0;
  private timer = 0;
  private lastDraw = 0;
  private pause = AMBIENT_MS;

  constructor(private readonly draw: (now: number) => void) {}

  now(): void {
    clearTimeout(this.timer);
    this.timer = 0;
    this.request ||= requestAnimationFrame((now) => {
      this.request = 0;
      this.lastDraw = now;
      this.draw(now);
      // The next frame begins once the graphics processor has room for it.
      requestAnimationFrame((next) => {
        const cost = next - now;
        const wanted = cost > SLOW_FRAME_MS ? Math.min(cost * 3, SLOWEST_MS) : AMBIENT_MS;
        this.pause += (wanted - this.pause) * 0.3;
      });
    });
  }

  soon(): void {
    if (this.request || this.timer) return;
    this.timer = setTimeout(() => this.now(), this.lastDraw + this.pause - performance.now() - 8);
  }

  stop(): void {
    cancelAnimationFrame(this.request);
    clearTimeout(this.timer);
  }
}
