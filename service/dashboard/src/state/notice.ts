/** The one passing message over the map. */

import { signal } from "@preact/signals";

const SHOWN_MS = 7_000;

export const notice = signal<{ title: string; detail?: string } | null>(null);
let timer = 0;

export function announce(message: NonNullable<typeof notice.value>): void {
  notice.value = message;
  clearTimeout(timer);
  timer = setTimeout(() => {
    notice.value = null;
  }, SHOWN_MS);
}
