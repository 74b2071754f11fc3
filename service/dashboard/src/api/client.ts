/** Requests to the service. Paths are relative, so the page works behind a proxy's prefix. */

const TIMEOUT_MS = 60_000;

/** Throws the service's own sentence if it refuses. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const signal = init.signal ?? AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`v1/${path}`, { ...init, signal });
  // The service answers a page load that has no valid token with its sign-in form.
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The service answered ${response.status}.`);
}

export async function get<T>(path: string): Promise<T> {
  return (await request(path)).json();
}

export async function post<T>(path: string, body: unknown = {}): Promise<T> {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
