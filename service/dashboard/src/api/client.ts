/** Requests to the service. Paths are relative, so the page works behind a proxy's prefix. */

import { parseExact } from "../model/record";

const TIMEOUT_MS = 60_000;

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** Throws the service's own sentence if it refuses. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const signal = init.signal ?? AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`v1/${path}`, { ...init, signal }).catch(() => {
    throw new Error("The service is not answering. Try again when it is back.");
  });
  // The service answers a page load that has no valid token with its sign-in form.
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(body.detail ?? `The service answered ${response.status}.`, response.status);
}

export async function get<T>(path: string): Promise<T> {
  return parseExact(await (await request(path)).text());
}

export async function send<T>(method: "POST" | "DELETE", path: string, body?: unknown): Promise<T> {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}

export async function signOut(): Promise<void> {
  await fetch(".", { method: "DELETE" });
  location.reload();
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
