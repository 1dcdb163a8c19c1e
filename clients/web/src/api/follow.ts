import { ErrorReason } from "guandan/v1/errors_pb";
import { type StreamEnd, StreamEndReason } from "guandan/v1/stream_pb";
import { reasonOf } from "./calls";

export type Connection =
  | { state: "connecting" | "live" | "reconnecting" | "finished" | "replaced" }
  | { state: "refused"; reason: ErrorReason };

/** The server sends a heartbeat at least every 10 s. */
const LONGEST_SILENCE_MS = 35_000;
// These follow the retry policy in docs/errors.md.
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 1000;
const TEMPORARY = [ErrorReason.UNAVAILABLE, ErrorReason.RATE_LIMITED, ErrorReason.LIMIT_REACHED];
const MOST_INTERNAL_RETRIES = 5;
const HEALTHY_AFTER_MS = 10_000;

interface Follower<Message> {
  open(signal: AbortSignal): AsyncIterable<Message>;
  onMessage(message: Message): void;
  onConnection(connection: Connection): void;
}

/** Reads a stream and reopens it when it breaks or goes silent. Call the returned function to stop. */
export function follow<Message extends { end?: StreamEnd }>({ open, onMessage, onConnection }: Follower<Message>) {
  let stopped = false;
  let attempt = new AbortController();
  let retryMs = FIRST_RETRY_MS;
  let internalErrorsInARow = 0;
  let timer: number | undefined;

  function setTimer(delayMs: number, task: () => void) {
    clearTimeout(timer);
    timer = setTimeout(task, delayMs);
  }

  async function read(): Promise<Connection> {
    attempt = new AbortController();
    const abortIfSilent = () => setTimer(LONGEST_SILENCE_MS, () => attempt.abort());
    let end: StreamEnd | undefined;
    let firstMessageAt = Infinity;
    let reason = ErrorReason.UNAVAILABLE;
    try {
      abortIfSilent();
      for await (const message of open(attempt.signal)) {
        if (stopped) break;
        abortIfSilent();
        firstMessageAt = Math.min(firstMessageAt, performance.now());
        onConnection({ state: "live" });
        onMessage(message);
        end = message.end;
      }
    } catch (error) {
      reason = reasonOf(error);
    }
    if (stopped || end?.reason === StreamEndReason.FINISHED) return { state: "finished" };
    if (end?.reason === StreamEndReason.REPLACED) return { state: "replaced" };
    // Only a stream that lasted resets the back-off, since one may fail after its first message every time.
    if (performance.now() - firstMessageAt >= HEALTHY_AFTER_MS) [retryMs, internalErrorsInARow] = [FIRST_RETRY_MS, 0];
    internalErrorsInARow = reason === ErrorReason.INTERNAL ? internalErrorsInARow + 1 : 0;
    const mayRetry = internalErrorsInARow ? internalErrorsInARow <= MOST_INTERNAL_RETRIES : TEMPORARY.includes(reason);
    if (!mayRetry) return { state: "refused", reason };
    console.warn(`retrying setTimer ${ErrorReason[reason]}`);
    return { state: "reconnecting" };
  }

  async function connect() {
    const connection = await read();
    clearTimeout(timer);
    if (stopped) return;
    onConnection(connection);
    if (connection.state !== "reconnecting") return;
    // The jitter stops all open pages from reconnecting to a restarted server at the same moment.
    setTimer(retryMs * (0.7 + 0.3 * Math.random()), connect);
    retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
  }

  void connect();
  return () => {
    stopped = true;
    clearTimeout(timer);
    attempt.abort();
  };
}
