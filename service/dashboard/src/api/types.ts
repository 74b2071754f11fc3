/** What the service sends. These are the parts of `kref.schemas` that the page reads; times are epoch milliseconds. */

export type Kind = "numeric" | "nominal";
export type Value = number | string | null;
export type ViewName = "kref" | "hov3";

export interface Reason {
  field: string;
  value: Value;
  usual: (number | string)[];
  share: number;
  /** For a broken relation: `usual` is what is usual given these fields. */
  given?: string[];
}

export interface Point {
  id: string;
  ts?: number;
  frame: string;
  kref: number[];
  hov3: number[];
  score: number;
  anomaly: boolean;
  why?: Reason[];
  keep?: Record<string, unknown>;
}

export interface FeedChunk {
  time: number;
  seen: number;
  fields: string[];
  points: Point[];
  values: Value[][];
}

export interface Missed {
  points: number | null;
}

export interface Status {
  state: "starting" | "warming_up" | "calibrating" | "running" | "waiting";
  detail: string;
  stream: string;
  frame: string | null;
  warmup_records: number;
  warmup_target: number;
  /** The records come from a file, and no more will follow. */
  file: boolean;
}

export interface FieldStats {
  kind: Kind;
  count: number;
  missing: number;
  min?: number;
  max?: number;
  mean?: number;
  categories?: Record<string, number>;
  other?: number;
}

export interface Stats {
  projected: number;
  rejected: number;
  anomalies: number;
  fields: Record<string, FieldStats>;
  left_out: Record<string, string>;
}

export interface FieldHealth {
  drift: number;
  drifting: boolean;
  out_of_bounds: number;
}

export interface Quality {
  frame: string;
  records: number;
  held_out: boolean;
  views: Partial<Record<ViewName | "pca3" | "pca2", { pearson: number; trustworthiness: number }>>;
  fields: Record<string, FieldHealth>;
}

export interface Incident {
  id: number;
  start: number;
  end: number;
  count: number;
  ongoing: boolean;
  fields: Record<string, number>;
  points: Point[];
}

export interface Tick {
  time: number;
  records: number;
  anomalies: number;
  rejects: number;
  quality: number | null;
}

export interface FrameEntry {
  id: string;
  time: number;
  reason: string;
  records: number;
  movement: Partial<Record<ViewName, number>> | null;
}

export interface FrameHistory {
  current: string | null;
  pinned: boolean;
  frames: FrameEntry[];
}

export interface NumericField {
  kind: "numeric";
  name: string;
  low: number;
  high: number;
  warp: { origin: number; knee: number } | null;
  missing: number;
}

export interface NominalField {
  kind: "nominal";
  name: string;
  features: string[];
  categories: Record<string, number[]>;
  other: number[];
  missing: number[];
}

export type Axis = readonly [number, number];

export interface Frame {
  id: string;
  fields: (NumericField | NominalField)[];
  left_out: Record<string, string>;
  distance: "euclidean" | "manhattan";
  references: number[][];
  axes: Axis[];
  layout: Axis[];
  baseline: { calibrated: boolean; threshold: number };
}
