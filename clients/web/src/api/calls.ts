/** Calling the server. The package gives every call a time limit, retries and a request id. */
import { ErrorReason } from "guandan/v1/errors_pb";
import { Client, reasonOf, refusalOf } from "guandan-client";
import { useEffect, useRef, useState } from "preact/hooks";
import { tabStorage } from "../storage";

export { isTemporary, randomId, reasonOf } from "guandan-client";

export const SITE_URL = new URL(".", location.href).href;
const READ_AGAIN_MS = 2000;

export const server = new Client(SITE_URL, {
  requestIds: {
    getItem: (key) => tabStorage.read<string>(key) ?? null,
    setItem: (key, value) => tabStorage.write(key, value),
    removeItem: (key) => tabStorage.write(key, null),
  },
});
export const { matches, tournaments, ladders } = server;

/** The options that make one call with this token, and let `signal` cancel it. */
export function withToken(token: string | undefined, signal?: AbortSignal) {
  // A pasted token may have characters that a header cannot hold. With them replaced, the server refuses it as unknown.
  const headers = token ? { authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` } : undefined;
  return { headers, signal };
}

/** The server's own sentence about a refusal, in English. */
export function detailOf(error: unknown): string | undefined {
  return refusalOf(error)?.message;
}

interface RequestResult<T> {
  value?: T;
  refusal?: ErrorReason;
  /** False while `value` is still the response for an earlier key. */
  isCurrent: boolean;
}

/**
 * Calls `send` whenever `key` changes, and cancels the previous call. With an undefined key it sends nothing. While
 * the server cannot be reached, it gives the refusal and keeps trying.
 */
export function useRequest<T>(key: string | undefined, send: (signal: AbortSignal) => Promise<T>): RequestResult<T> {
  const [result, setResult] = useState<{ key?: string; value?: T; refusal?: ErrorReason }>({});
  const latestSend = useRef(send);
  latestSend.current = send;

  useEffect(() => {
    if (key === undefined) return setResult({});
    const call = new AbortController();
    let timer: number | undefined;
    async function read() {
      const outcome = await latestSend.current(call.signal).then(
        (value) => ({ value, refusal: undefined }),
        (error) => ({ refusal: reasonOf(error) }),
      );
      if (call.signal.aborted) return;
      setResult({ key, ...outcome });
      if (outcome.refusal === ErrorReason.UNAVAILABLE || outcome.refusal === ErrorReason.RATE_LIMITED) {
        timer = setTimeout(read, READ_AGAIN_MS);
      }
    }
    void read();
    return () => {
      call.abort();
      clearTimeout(timer);
    };
  }, [key]);

  return key === undefined ? { isCurrent: false } : { ...result, isCurrent: result.key === key };
}
