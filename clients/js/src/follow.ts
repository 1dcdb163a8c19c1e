/** Reading a stream to its end, however often it breaks. */
import { Code, ConnectError } from "@connectrpc/connect";
import { type StreamEnd, StreamEndReason } from "./generated/guandan/v1/stream_pb.js";
import { type Retries, sleep } from "./retries.js";
import { StreamClaim } from "./streamClaims.js";

export interface WatchOptions {
  /** Ends the loop, without an error. So does leaving the loop. */
  signal?: AbortSignal;
  /** Told of each change. `polling` means that the browser's other tabs have its streams. */
  onConnection?(state: ConnectionState): void;
  /** Poll while four other tabs need streams more. On by default in a page, unless it came over HTTP/2 or 3. */
  shareConnections?: boolean;
}

export type ConnectionState = "live" | "polling" | "reconnecting";

/** The server sends a heartbeat at least every 10 s. */
const LONGEST_SILENCE_MS = 35_000;
const SILENCE_CHECK_MS = 1000;
const HEALTHY_AFTER_MS = 10_000;
const POLL_MS = 1000;
/** A stream seldom survives a change of network, and its silence would be noticed only after a turn had run out. */
const NETWORK_EVENTS = ["offline", "online"];

interface Source<Message> {
  server: string;
  retries: Retries;
  isSeated?(): boolean;
  /** With `once`, it gives what is new and ends. */
  open(signal: AbortSignal, once: boolean): AsyncIterable<Message>;
}

export async function* follow<Message extends { end?: StreamEnd }>(
  { server, retries, isSeated, open }: Source<Message>,
  { signal, onConnection, shareConnections = isShortOfConnections(server) }: WatchOptions,
): AsyncGenerator<Message, void> {
  let attempt = new AbortController();
  const interrupt = () => attempt.abort();
  const claim = shareConnections ? new StreamClaim(server, interrupt) : undefined;
  signal?.addEventListener("abort", interrupt);
  for (const name of NETWORK_EVENTS) globalThis.addEventListener?.(name, interrupt);

  let state: ConnectionState | undefined;
  function report(next: ConnectionState) {
    if (next !== state) onConnection?.(next);
    state = next;
  }

  try {
    while (!signal?.aborted) {
      attempt = new AbortController();
      const once = claim?.isGranted === false;
      let firstMessageAt = Infinity;
      try {
        for await (const message of untilSilent((stop) => open(stop, once), attempt.signal)) {
          firstMessageAt = Math.min(firstMessageAt, performance.now());
          report(once ? "polling" : "live");
          claim?.noteSeat(isSeated?.() ?? false);
          yield message;
          const reason = message.end?.reason;
          if (reason === StreamEndReason.FINISHED || reason === StreamEndReason.REPLACED || signal?.aborted) return;
        }
        if (!once || firstMessageAt === Infinity) throw new ConnectError("the stream ended", Code.Unavailable);
        retries.reset();
        await sleep(POLL_MS, attempt.signal);
      } catch (error) {
        if (attempt.signal.aborted) continue;
        // Only a stream that lasted resets the count, since one may fail after its first message every time.
        if (performance.now() - firstMessageAt >= HEALTHY_AFTER_MS) retries.reset();
        retries.count(error);
        report("reconnecting");
        await retries.wait(attempt.signal);
      }
    }
  } finally {
    signal?.removeEventListener("abort", interrupt);
    for (const name of NETWORK_EVENTS) globalThis.removeEventListener?.(name, interrupt);
    claim?.close();
  }
}

/** Fails a stream that has gone silent, and closes it however the loop ends. */
async function* untilSilent<Message>(open: (signal: AbortSignal) => AsyncIterable<Message>, signal: AbortSignal) {
  const stream = new AbortController();
  const close = () => stream.abort();
  signal.addEventListener("abort", close);
  // Unlike a timer, the date moves on while a device sleeps, so one that wakes reconnects at once.
  let waitingSince = Date.now();
  const timer = setInterval(() => {
    if (Date.now() - waitingSince < LONGEST_SILENCE_MS) return;
    stream.abort(new ConnectError("the stream went silent", Code.Unavailable));
  }, SILENCE_CHECK_MS);
  try {
    for await (const message of open(stream.signal)) {
      // The time that the reader takes is no silence.
      waitingSince = Infinity;
      yield message;
      waitingSince = Date.now();
    }
  } finally {
    clearInterval(timer);
    signal.removeEventListener("abort", close);
    close();
  }
}

function isShortOfConnections(server: string): boolean {
  if (typeof document === "undefined" || typeof BroadcastChannel === "undefined") return false;
  const [page] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  return new URL(server).origin !== location.origin || !/^h[23]/.test(page?.nextHopProtocol ?? "");
}
