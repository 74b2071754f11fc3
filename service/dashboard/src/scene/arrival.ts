const REVEAL_SECONDS = 0.3;
const SETTLE_SECONDS = 0.35;

/**
 * Spreads the feed's bursts into a steady trickle.
 *
 * Two cursors chase the newest point. Points ahead of the first are not drawn yet, and those
 * between the two are drawn as fresh.
 */
export class Arrival {
  /** How many of the newest points are behind each cursor. */
  unrevealed = 0;
  unsettled = 0;
  private revealSpeed = 0;
  private settleSpeed = 0;

  constructor(private arrived: number) {}

  get active(): boolean {
    return this.unsettled > 0;
  }

  advance(arrived: number, seconds: number): void {
    this.unrevealed = Math.max(0, this.unrevealed - this.revealSpeed * seconds);
    this.unsettled = Math.max(this.unrevealed, this.unsettled - this.settleSpeed * seconds);
    if (arrived === this.arrived) return;
    this.unrevealed += arrived - this.arrived;
    this.unsettled += arrived - this.arrived;
    this.arrived = arrived;
    this.revealSpeed = this.unrevealed / REVEAL_SECONDS;
    this.settleSpeed = this.unsettled / (REVEAL_SECONDS + SETTLE_SECONDS);
  }
}
