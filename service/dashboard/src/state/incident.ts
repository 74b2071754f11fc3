/** The incident that is open on the page: what the service keeps of it, and its points. */

import { effect, signal, untracked } from "@preact/signals";
import { get, Refusal, send } from "../api/client";
import type { IncidentDetail, IncidentPoints } from "../api/types";
import { CLUSTER_FIELD } from "../model/incidents";
import { LIT, RECALLED, type Slots } from "../model/table";
import { changed, frame, table, takeCensus } from "./cloud";
import { learnOf, now } from "./reports";
import { clearSelection, point } from "./selection";
import { takeIn } from "./stream";
import { incidentId } from "./view";

/** An open incident's records are fetched again this often at most. */
const RECALL_MS = 10_000;

export const incident = signal<IncidentDetail | null>(null);
/** Why there is nothing to show. */
export const incidentProblem = signal<string | null>(null);
/** The slots of the incident's own records, oldest first. Null until they have come. */
export const ownSlots = signal<Slots | null>(null);
/** Those, or if it has none, the slots of other records in its slice. */
export const litSlots = signal<Slots>([]);

let recalled = { version: "", frame: "", at: 0 };
let loading: number | null = null;

export function followIncident(): void {
  effect(() => {
    incidentId.value;
    untracked(reset);
  });
  effect(() => {
    // Each poll moves `now` on. The frame says where the incident's points belong.
    const [id] = [incidentId.value, now.value, frame.value];
    if (id !== null) untracked(() => load(id));
  });
}

export async function markNormal(id: number, normal: boolean): Promise<void> {
  show(await send(normal ? "POST" : "DELETE", `incidents/${id}/accept`));
}

function show(detail: IncidentDetail): void {
  learnOf([detail]);
  if (detail.id === incidentId.value) incident.value = detail;
}

async function load(id: number): Promise<void> {
  if (loading === id) return;
  loading = id;
  try {
    const before = incident.value;
    const detail = await get<IncidentDetail>(`incidents/${id}`);
    // An answer to "This is normal" may have overtaken this one.
    if (incident.value === before) show(detail);
    await recall(detail);
    incidentProblem.value = null;
  } catch (error) {
    if (id !== incidentId.value) return;
    if (error instanceof Refusal && error.status === 404) incident.value = null;
    incidentProblem.value = (error as Error).message;
  } finally {
    if (loading === id) loading = null;
  }
}

async function recall(detail: IncidentDetail): Promise<void> {
  const under = frame.value?.id;
  const version = `${detail.records} ${detail.count} ${detail.ongoing}`;
  const waited = !ownSlots.value?.length || Date.now() - recalled.at > RECALL_MS;
  if (!under || (under === recalled.frame && !(waited && version !== recalled.version))) return;
  // Slots move when the old points go, so not under a viewer who is reading one.
  if (point.value && ownSlots.value) return;
  const path = `incidents/${detail.id}/points?frame=${under}`;
  const { records, normal } = await get<IncidentPoints>(path);
  if (detail.id !== incidentId.value || under !== frame.value?.id) return;
  recalled = { version, frame: under, at: Date.now() };
  forget();
  const beside = table.recall(normal);
  const own = table.recall(records);
  takeIn([...beside, ...own]);
  ownSlots.value = table.inOrder(own);
  light(own.length ? own : inSlice(detail));
}

function inSlice({ slice }: IncidentDetail): Slots {
  const conditions = Object.entries(slice);
  const read = (field: string, slot: number) =>
    field === CLUSTER_FIELD ? `${table.cluster[slot]}` : (table.value(field, slot) ?? "");
  const meets = (slot: number) => conditions.every(([f, v]) => read(f, slot) === v);
  return conditions.length ? table.where(meets) : [];
}

function light(slots: Slots): void {
  table.mark(LIT, slots);
  litSlots.value = slots;
  changed("flags");
}

function forget(): void {
  if (!table.where((slot) => table.flags[slot] & RECALLED).length) return;
  if (point.value) clearSelection();
  takeIn(table.forgetRecalled());
  takeCensus();
}

function reset(): void {
  incident.value = incidentProblem.value = ownSlots.value = null;
  recalled = { version: "", frame: "", at: 0 };
  forget();
  light([]);
}
