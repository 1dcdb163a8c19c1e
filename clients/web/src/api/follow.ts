import { ErrorReason } from "guandan/v1/errors_pb";
import { type StreamEnd, StreamEndReason } from "guandan/v1/stream_pb";
import { reasonOf } from "./refusals";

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
const HEALTHY_MS = 10_000;

interface Follower<Message> {
  open(signal: AbortSignal): AsyncIterable<Message>;
  onMessage(message: Message): void;
  onConnection(connection: Connection): void;
}

/** Follows a stream through cuts, silences and restarts, until it ends for good or the returned function is called. */
export function follow<Message extends { end?: StreamEnd }>({ open, onMessage, onConnection }: Follower<Message>) {
  let stopped = false;
  let attempt = new AbortController();
  let retryMs = FIRST_RETRY_MS;
  let internalInARow = 0;
  let timer: number | undefined;

  function after(delayMs: number, task: () => void) {
    clearTimeout(timer);
    timer = setTimeout(task, delayMs);
  }

  async function read(): Promise<Connection> {
    attempt = new AbortController();
    const expectMessage = () => after(LONGEST_SILENCE_MS, () => attempt.abort());
    let end: StreamEnd | undefined;
    let firstMessageAt = Infinity;
    let reason = ErrorReason.UNAVAILABLE;
    try {
      expectMessage();
      for await (const message of open(attempt.signal)) {
        if (stopped) break;
        expectMessage();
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
    // A first message alone shows nothing, since a stream may fail straight after it each time.
    if (performance.now() - firstMessageAt >= HEALTHY_MS) [retryMs, internalInARow] = [FIRST_RETRY_MS, 0];
    internalInARow = reason === ErrorReason.INTERNAL ? internalInARow + 1 : 0;
    const mayRetry = internalInARow ? internalInARow <= MOST_INTERNAL_RETRIES : TEMPORARY.includes(reason);
    if (!mayRetry) return { state: "refused", reason };
    console.warn(`retrying after ${ErrorReason[reason]}`);
    return { state: "reconnecting" };
  }

  async function connect() {
    const connection = await read();
    clearTimeout(timer);
    if (stopped) return;
    onConnection(connection);
    if (connection.state !== "reconnecting") return;
    // The jitter keeps a restarted server from meeting all its pages at once.
    after(retryMs * (0.7 + 0.3 * Math.random()), connect);
    retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
  }

  void connect();
  return () => {
    stopped = true;
    clearTimeout(timer);
    attempt.abort();
  };
}
