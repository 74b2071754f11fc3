import { rollups } from "d3-array";
import type { FeedChunk, Kind, Point, Reason, Value } from "../api/types";
import { leavesOf } from "./record";

export const MAX_POINTS = 200_000;
/** Wide records get fewer points, so that their values stay within about 100 MB. */
const MAX_VALUES = 12_000_000;
/** Past this much text, the oldest ordinary records are left with their values alone. */
const MAX_RECORD_LETTERS = 64_000_000;
/** Further kept fields cannot colour or filter, but are still in the record. */
const MAX_KEPT_FIELDS = 100;
const MAX_KEPT_LENGTH = 1_000;
const MAX_SHARED_STRINGS = 10_000;
/** The shares of the table that may outlive their turn. Together they are below 1. */
const ANOMALY_SHARE = 0.1;
const CHOSEN_SHARE = 0.8;

export const ANOMALY = 1;
export const SELECTED = 2;
export const HIDDEN = 4;
export const IN_SUBSET = 8;
/** It belongs to the incident that is open. */
export const LIT = 16;
/** It came with that incident, and not over the feed. */
export const RECALLED = 32;
/** Another frame placed it. */
export const MISPLACED = 64;
const CHOSEN = SELECTED | IN_SUBSET | LIT | RECALLED;

/** A missing number is NaN; a missing category is null. */
export type Column = Float64Array | (string | null)[];
/** Positions in a table. */
export type Slots = readonly number[];

/**
 * The newest points, column by column, in fixed memory.
 *
 * It is a ring whose cursor steps over recent anomalies and over what the viewer has chosen,
 * so those stay on the map while ordinary traffic is overwritten.
 */
export class PointTable {
  size = 0;
  /** How many points have ever been added. */
  arrived = 0;
  /** Both views have three numbers a point, so that one renderer draws either. */
  readonly kref = new Float32Array(MAX_POINTS * 3);
  readonly hov3 = new Float32Array(MAX_POINTS * 3);
  readonly score = new Float32Array(MAX_POINTS);
  /** Its cluster's id, or 0. */
  readonly cluster = new Uint32Array(MAX_POINTS);
  /** How many records of the stream it stands for. */
  readonly weight = new Float32Array(MAX_POINTS);
  readonly flags = new Uint8Array(MAX_POINTS);
  /** The value of `arrived` that the point brought, modulo 2³². */
  readonly order = new Uint32Array(MAX_POINTS);
  /** When the service emitted the point. */
  readonly emitted = new Float64Array(MAX_POINTS);
  /** The source's time, or NaN. */
  readonly ts = new Float64Array(MAX_POINTS);
  readonly ids: string[] = [];
  readonly why: (Reason[] | undefined)[] = [];
  /** As they were sent, in JSON. */
  readonly records: (string | undefined)[] = [];
  /** The frame's fields, then the fields that points keep, such as a label. */
  columns = new Map<string, Column>();

  private capacity = MAX_POINTS;
  private cursor = 0;
  private chosenThisLap = 0;
  private anomalies = 0;
  private letters = 0;
  private textCursor = 0;
  private readonly recalled = new Map<string, number>();
  private readonly anomalyNumber = new Float64Array(MAX_POINTS);
  private readonly kept = new Set<string>();
  private readonly sharedStrings = new Map<string, string>();

  /** Changes the columns to a frame's. Points that would have no value left are dropped. */
  setFields(kinds: ReadonlyMap<string, Kind>): void {
    const survives = (name: string, kind: Kind) =>
      this.columns.has(name) && kindOf(this.columns.get(name)) === kind;
    if (![...kinds].some(([name, kind]) => survives(name, kind))) this.size = this.cursor = 0;
    this.capacity = Math.min(MAX_POINTS, Math.floor(MAX_VALUES / kinds.size));
    this.size = Math.min(this.size, this.capacity);
    this.cursor %= this.capacity;
    for (const name of kinds.keys()) this.kept.delete(name);

    const wanted = [...kinds, ...[...this.kept].map((name) => [name, "nominal"] as const)];
    this.columns = new Map(
      wanted.map(([name, kind]) => {
        const old = survives(name, kind) ? this.columns.get(name) : undefined;
        if (old?.length === this.capacity) return [name, old];
        const column = this.emptyColumn(kind);
        for (let slot = 0; old && slot < this.size; slot++) column[slot] = old[slot];
        return [name, column];
      }),
    );
  }

  /** Returns the slot of each of the chunk's points. */
  add(chunk: FeedChunk): Slots {
    const slots = chunk.points.map((point, row) => this.addPoint(point, chunk, row));
    const positions = new Map(chunk.fields.map((name, position) => [name, position]));
    for (const [name, column] of this.columns) {
      const position = positions.get(name) ?? -1;
      const isKept = this.kept.has(name);
      slots.forEach((slot, row) => {
        const value = isKept ? keptText(chunk.points[row], name) : chunk.values[row][position];
        if (column instanceof Float64Array) column[slot] = typeof value === "number" ? value : NaN;
        else column[slot] = value == null ? null : this.shared(String(value));
      });
    }
    return slots;
  }

  /** The same for points that the table may already hold, or be sent later. Neither doubles one. */
  recall(chunk: FeedChunk): Slots {
    const wanted = new Set(chunk.points.map(({ id }) => id));
    const held = this.where((slot) => wanted.delete(this.ids[slot]));
    const isNew = (_: unknown, row: number) => wanted.has(chunk.points[row].id);
    const [points, values, records] = [
      chunk.points.filter(isNew),
      chunk.values.filter(isNew),
      chunk.records.filter(isNew),
    ];
    // Or the new ones might overwrite them.
    for (const slot of held) this.flags[slot] |= LIT;
    const slots = this.add({ ...chunk, seen: points.length, points, values, records });
    for (const slot of slots) {
      this.flags[slot] |= RECALLED;
      this.recalled.set(this.ids[slot], slot);
    }
    return [...held, ...slots];
  }

  /** Drops the recalled points. Returns the slots that others have moved into. */
  forgetRecalled(): Slots {
    const { score, cluster, weight, flags, order, emitted, ts, ids, why, anomalyNumber } = this;
    const arrays = [score, cluster, weight, flags, order, emitted, ts, ids, why, anomalyNumber];
    const slots = this.where((slot) => flags[slot] & RECALLED);
    for (const slot of slots.toReversed()) {
      const last = --this.size;
      for (const array of [...arrays, ...this.columns.values()]) array[slot] = array[last];
      for (const view of [this.kref, this.hov3]) view.copyWithin(slot * 3, last * 3, last * 3 + 3);
      this.setRecord(slot, this.records[last]);
      this.setRecord(last, undefined);
    }
    this.recalled.clear();
    return slots.filter((slot) => slot < this.size);
  }

  /** A point's values in the columns. */
  values(slot: number): Record<string, Value> {
    return Object.fromEntries(
      [...this.columns.keys()].map((name) => [name, this.value(name, slot)]),
    );
  }

  /** Every value of a point's record, spelt as it came, and then those derived from them. */
  asSent(slot: number): Map<string, string | null> {
    const record = this.records[slot];
    const values = record ? leavesOf(record) : new Map<string, string | null>();
    for (const name of this.columns.keys()) {
      const value = this.value(name, slot);
      if (value !== null && !values.has(name)) values.set(name, String(value));
    }
    return values;
  }

  /** Oldest first. */
  inOrder(slots: Slots): Slots {
    return slots.toSorted((a, b) => this.ts[a] - this.ts[b] || this.age(b) - this.age(a));
  }

  value(field: string, slot: number): Value {
    const value = this.columns.get(field)?.[slot] ?? null;
    return Number.isNaN(value) ? null : value;
  }

  /** How many points have arrived since this one. */
  age(slot: number): number {
    return (this.arrived - this.order[slot]) >>> 0;
  }

  where(test: (slot: number) => unknown = () => true): number[] {
    const slots = new Array<number>(this.size);
    let found = 0;
    for (let slot = 0; slot < this.size; slot++) if (test(slot)) slots[found++] = slot;
    slots.length = found;
    return slots;
  }

  visible(): number[] {
    return this.where((slot) => !(this.flags[slot] & HIDDEN));
  }

  /** Sets a flag on these slots and on no others. */
  mark(flag: number, slots: Slots): void {
    for (let slot = 0; slot < this.size; slot++) this.flags[slot] &= ~flag;
    for (const slot of slots) this.flags[slot] |= flag;
  }

  private addPoint(point: Point, chunk: FeedChunk, row: number): number {
    const twin = this.recalled.size ? this.recalled.get(point.id) : undefined;
    const again = twin !== undefined && twin < this.size && this.ids[twin] === point.id;
    const slot = again ? twin : this.size < this.capacity ? this.size++ : this.evict();
    for (let axis = 0; axis < 3; axis++) {
      this.kref[slot * 3 + axis] = point.kref[axis] ?? 0;
      this.hov3[slot * 3 + axis] = point.hov3[axis] ?? 0;
    }
    this.score[slot] = point.score;
    this.cluster[slot] = point.cluster ?? 0;
    this.weight[slot] = chunk.seen / chunk.points.length;
    this.flags[slot] = (point.anomaly ? ANOMALY : 0) | (again ? this.flags[slot] & LIT : 0);
    this.order[slot] = ++this.arrived;
    this.emitted[slot] = chunk.time;
    this.ts[slot] = point.ts ?? NaN;
    this.ids[slot] = point.id;
    this.why[slot] = point.why;
    this.setRecord(slot, chunk.records?.[row] ?? undefined);
    if (this.letters > MAX_RECORD_LETTERS) this.dropRecords();
    if (point.anomaly) this.anomalyNumber[slot] = ++this.anomalies;
    for (const name in point.keep) {
      if (this.columns.has(name) || this.kept.size === MAX_KEPT_FIELDS) continue;
      this.kept.add(name);
      this.columns.set(name, this.emptyColumn("nominal"));
    }
    return slot;
  }

  private setRecord(slot: number, record: string | undefined): void {
    this.letters += (record?.length ?? 0) - (this.records[slot]?.length ?? 0);
    this.records[slot] = record;
  }

  /** Anomalies and chosen points lose theirs only if a whole lap was not enough. */
  private dropRecords(): void {
    for (let step = 0; this.letters > MAX_RECORD_LETTERS * 0.9; step++) {
      this.textCursor = (this.textCursor + 1) % this.records.length;
      const spared = step < this.size && this.flags[this.textCursor] & (ANOMALY | CHOSEN);
      if (!spared) this.setRecord(this.textCursor, undefined);
    }
  }

  private evict(): number {
    for (;;) {
      const slot = this.cursor;
      this.cursor = (slot + 1) % this.capacity;
      if (slot === 0) this.chosenThisLap = 0;
      const flags = this.flags[slot];
      const newerAnomalies = this.anomalies - this.anomalyNumber[slot];
      const spared =
        (flags & ANOMALY && newerAnomalies < this.capacity * ANOMALY_SHARE) ||
        (flags & CHOSEN && this.chosenThisLap++ < this.capacity * CHOSEN_SHARE);
      if (!spared) return slot;
    }
  }

  private emptyColumn(kind: Kind): Column {
    return kind === "numeric"
      ? new Float64Array(this.capacity).fill(NaN)
      : new Array(this.capacity).fill(null);
  }

  /** One copy of each category, however many points have it. */
  private shared(text: string): string {
    const known = this.sharedStrings.get(text);
    if (known !== undefined) return known;
    if (this.sharedStrings.size === MAX_SHARED_STRINGS) this.sharedStrings.clear();
    this.sharedStrings.set(text, text);
    return text;
  }
}

export function kindOf(column: Column | undefined): Kind {
  return column instanceof Float64Array ? "numeric" : "nominal";
}

/** Commonest first. */
export function categoryShares(column: (string | null)[], slots: Slots) {
  const shares = rollups(
    slots,
    (members) => members.length / slots.length,
    (slot) => column[slot],
  );
  return shares.sort((a, b) => b[1] - a[1]);
}

function keptText({ keep }: Point, name: string): string | null {
  const value = keep && Object.hasOwn(keep, name) ? keep[name] : null;
  if (value === null) return null;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  // A slice alone would keep the whole text in memory.
  return text.length > MAX_KEPT_LENGTH
    ? structuredClone(`${text.slice(0, MAX_KEPT_LENGTH)}…`)
    : text;
}

/** At most `count` of the items, scattered so that traffic with a rhythm is not aliased. */
export function sample<T>(items: readonly T[], count: number): readonly T[] {
  if (items.length <= count) return items;
  const stride = items.length / count;
  const jitter = (index: number) => (index * Math.SQRT2) % 1;
  return Array.from({ length: count }, (_, i) => items[Math.floor((i + jitter(i)) * stride)]);
}
