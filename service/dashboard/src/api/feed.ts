import { EventSourceParserStream } from "eventsource-parser/stream";
import { parseExact } from "../model/record";
import { request, sleep } from "./client";
import type { FeedChunk, Missed, Status } from "./types";

/** A status comes every second, so a connection that is silent for this long is dead. */
const SILENCE_MS = 15_000;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5_000;

export interface FeedListener {
  onStatus(status: Status): Promise<void>;
  onPoints(chunk: FeedChunk): Promise<void>;
  onMissed(missed: Missed): void;
  onLost(): void;
}

/**
 * Follows the live feed for ever, resuming where it broke off.
 *
 * Unlike EventSource, this waits for the listener before it reads on. A page that falls behind
 * therefore queues nothing: the service skips it ahead and says what it missed.
 */
export async function followFeed(listener: FeedListener): Promise<never> {
  let after = "0";
  let retry = FIRST_RETRY_MS;
  for (;;) {
    const connection = new AbortController();
    const watch = () => setTimeout(() => connection.abort(), SILENCE_MS);
    let watchdog = watch();
    try {
      const response = await request(`live?after=${after}`, { signal: connection.signal });
      const events = response.body
        ?.pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .getReader();
      while (events) {
        const { value: message } = await events.read();
        if (!message) break;
        clearTimeout(watchdog);
        if (message.event === "status") await listener.onStatus(JSON.parse(message.data));
        if (message.event === "points") await listener.onPoints(parseExact(message.data));
        if (message.event === "missed") listener.onMissed(JSON.parse(message.data));
        after = message.id ?? after;
        retry = FIRST_RETRY_MS;
        watchdog = watch();
      }
    } catch (error) {
      console.warn("The live feed broke off:", String(error));
    }
    clearTimeout(watchdog);
    connection.abort();
    listener.onLost();
    await sleep(retry);
    retry = Math.min(retry * 2, LAST_RETRY_MS);
  }
}
