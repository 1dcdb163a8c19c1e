/** Calling the server, and reading why a call failed. */
import { type CallOptions, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { ErrorReason, RefusalSchema } from "guandan/v1/errors_pb";
import { LadderService } from "guandan/v1/ladder_service_pb";
import { MatchService } from "guandan/v1/match_service_pb";
import { TournamentService } from "guandan/v1/tournament_service_pb";
import { useEffect, useRef, useState } from "preact/hooks";
import { tabStorage } from "../storage";

export const SITE_URL = new URL(".", location.href).href;
const LADDER_TIMEOUT_MS = 30_000;

const transport = createConnectTransport({ baseUrl: SITE_URL, useBinaryFormat: true });

export const matches = createClient(MatchService, transport);
export const tournaments = createClient(TournamentService, transport);
// No call of a ladder is a stream, so all of them can have a time limit.
export const ladders = createClient(
  LadderService,
  createConnectTransport({ baseUrl: SITE_URL, useBinaryFormat: true, defaultTimeoutMs: LADDER_TIMEOUT_MS }),
);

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

/** The server's own sentence about a refusal, in English. */
export function detailOf(error: unknown): string | undefined {
  return ConnectError.from(error).findDetails(RefusalSchema)[0]?.message;
}

/** Whether the same call may succeed if it is sent again. It may also have taken effect already. */
export function isTemporary(error: unknown): boolean {
  return [ErrorReason.UNAVAILABLE, ErrorReason.RATE_LIMITED, ErrorReason.INTERNAL].includes(reasonOf(error));
}

/**
 * Gives `send` a request id. After a temporary failure, the next call with the same `inputs` gets the same id, even
 * after a reload, so that the server creates nothing twice.
 */
export async function withRequestId<T>(inputs: unknown[], send: (requestId: string) => Promise<T>): Promise<T> {
  const key = `request.${JSON.stringify(inputs)}`;
  const requestId = tabStorage.read<string>(key) ?? randomId();
  tabStorage.write(key, requestId);
  try {
    const response = await send(requestId);
    tabStorage.write(key, null);
    return response;
  } catch (error) {
    if (!isTemporary(error)) tabStorage.write(key, null);
    throw error;
  }
}

/** `crypto.randomUUID` is missing on a page served over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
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
