/** Calling the server, and reading why a call failed. */
import { type CallOptions, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { ErrorReason, RefusalSchema } from "guandan/v1/errors_pb";
import { MatchService } from "guandan/v1/match_service_pb";
import { TournamentService } from "guandan/v1/tournament_service_pb";
import { useEffect, useRef, useState } from "preact/hooks";

const transport = createConnectTransport({ baseUrl: new URL(".", location.href).href, useBinaryFormat: true });

export const matches = createClient(MatchService, transport);
export const tournaments = createClient(TournamentService, transport);

export function withToken(token: string | undefined, signal?: AbortSignal): CallOptions {
  return { headers: token ? { authorization: `Bearer ${token}` } : {}, signal };
}

/** Why a call failed. One that never reached the server counts as UNAVAILABLE. */
export function reasonOf(error: unknown): ErrorReason {
  const failure = ConnectError.from(error);
  const [refusal] = failure.findDetails(RefusalSchema);
  if (refusal) return refusal.reason;
  // `cause` is set for the browser's own errors, such as a cut connection, but not for an error that a proxy sent.
  if ([Code.Internal, Code.Unknown].includes(failure.code) && !failure.cause) return ErrorReason.INTERNAL;
  return failure.code === Code.Unimplemented ? ErrorReason.NOT_FOUND : ErrorReason.UNAVAILABLE;
}

interface RequestResult<T> {
  value?: T;
  refusal?: ErrorReason;
  /** False while `value` is still the response for an earlier key. */
  isCurrent: boolean;
}

/** Calls `send` whenever `key` changes, and cancels the previous call. With an undefined key it sends nothing. */
export function useRequest<T>(key: string | undefined, send: (signal: AbortSignal) => Promise<T>): RequestResult<T> {
  const [result, setResult] = useState<{ key?: string; value?: T; refusal?: ErrorReason }>({});
  const latestSend = useRef(send);
  latestSend.current = send;

  useEffect(() => {
    if (key === undefined) return setResult({});
    const call = new AbortController();
    latestSend.current(call.signal).then(
      (value) => call.signal.aborted || setResult({ key, value }),
      (error) => call.signal.aborted || setResult({ key, refusal: reasonOf(error) }),
    );
    return () => call.abort();
  }, [key]);

  return key === undefined ? { isCurrent: false } : { ...result, isCurrent: result.key === key };
}
