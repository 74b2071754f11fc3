/** What the service sends. `make lint` writes `schema.d.ts` from its OpenAPI document. */

import type { FeedChunk, FieldStats, Frame } from "./schema";

export type * from "./schema";
export type Kind = FieldStats["kind"];
export type Value = FeedChunk["values"][number][number];
export type Axis = Readonly<Frame["axes"][number]>;
export type ViewName = "kref" | "hov3";
