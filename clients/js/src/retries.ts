/** The retry policy of docs/errors.md. */
import { ErrorReason } from "./generated/guandan/v1/errors_pb.js";
import { reasonOf } from "./refusals.js";

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 1000;
const MOST_INTERNAL_RETRIES = 5;
const RETRIED = [ErrorReason.UNAVAILABLE, ErrorReason.RATE_LIMITED, ErrorReason.LIMIT_REACHED];

export type Log = (line: string) => void;

/** Counts the failures in a row of one call or stream, and waits longer after each. */
export class Retries {
  private waitMs = FIRST_WAIT_MS;
  private internalErrors = 0;

  constructor(
    private readonly method: string,
    private readonly log: Log,
  ) {}

  reset() {
    this.waitMs = FIRST_WAIT_MS;
    this.internalErrors = 0;
  }

  /** Throws `error` unless the policy allows another attempt after it. */
  count(error: unknown) {
    const reason = reasonOf(error);
    this.internalErrors = reason === ErrorReason.INTERNAL ? this.internalErrors + 1 : 0;
    if (this.internalErrors ? this.internalErrors > MOST_INTERNAL_RETRIES : !RETRIED.includes(reason)) throw error;
    this.log(`retrying ${this.method} after ${ErrorReason[reason]}: ${error instanceof Error ? error.message : error}`);
  }

  async wait(signal?: AbortSignal) {
    // The jitter stops all clients from returning to a restarted server at the same moment.
    await sleep(this.waitMs * (0.7 + 0.3 * Math.random()), signal);
    this.waitMs = Math.min(this.waitMs * 2, LONGEST_WAIT_MS);
  }
}

/** Ends early, without an error, when `signal` aborts. */
export function sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = setTimeout(wake, delayMs);
    signal?.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    }
  });
}
