/** Calling the server, and reading why a call failed. */
import { create, toJson } from "@bufbuild/protobuf";
import { type CallOptions, Code, ConnectError, createClient, type Transport } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { ErrorReason, RefusalSchema } from "guandan/v1/errors_pb";
import { LadderService } from "guandan/v1/ladder_service_pb";
import { MatchService } from "guandan/v1/match_service_pb";
import { TournamentService } from "guandan/v1/tournament_service_pb";
import { useEffect, useRef, useState } from "preact/hooks";
import { tabStorage } from "../storage";

export const SITE_URL = new URL(".", location.href).href;
const TIMEOUT_MS = 8000;
const LADDER_TIMEOUT_MS = 30_000;
const RETRY_FOR_MS = 5000;
const REQUEST_ID_KEPT_MS = 600_000;
const READ_AGAIN_MS = 2000;

const plain = createConnectTransport({ baseUrl: SITE_URL, useBinaryFormat: true });

/** Gives every call that is not a stream a time limit, retries and, if its request has the field, a request id. */
function reliable(defaultTimeoutMs: number): Transport {
  return {
    stream: plain.stream,
    async unary(method, signal, timeoutMs, header, input, values) {
      async function send(request: typeof input) {
        let giveUpAt: number | undefined;
        for (let waitMs = 100; ; waitMs = Math.min(waitMs * 2, 1000)) {
          try {
            return await plain.unary(method, signal, timeoutMs ?? defaultTimeoutMs, header, request, values);
          } catch (error) {
            giveUpAt ??= performance.now() + RETRY_FOR_MS;
            const mayRepeat = isTemporary(error) && method.name !== "ReplaceInvite";
            if (signal?.aborted || !mayRepeat || performance.now() + waitMs > giveUpAt) throw error;
            await new Promise((resolve) => setTimeout(resolve, waitMs));
          }
        }
      }
      const request = create(method.input, input);
      if (!("requestId" in request) || request.requestId) return send(input);
      const inputs = [method.name, new Headers(header).get("authorization"), toJson(method.input, request)];
      return withRequestId(inputs, (requestId) => send({ ...request, requestId } as typeof input));
    },
  };
}

export const matches = createClient(MatchService, reliable(TIMEOUT_MS));
export const tournaments = createClient(TournamentService, reliable(TIMEOUT_MS));
export const ladders = createClient(LadderService, reliable(LADDER_TIMEOUT_MS));

export function withToken(token: string | undefined, signal?: AbortSignal): CallOptions {
  // A header cannot hold other characters. Without them, the server refuses the token as unknown.
  return { headers: token ? { authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` } : {}, signal };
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
  const kept = tabStorage.read<{ requestId: string; time: number }>(key);
  const requestId = kept && Date.now() - kept.time < REQUEST_ID_KEPT_MS ? kept.requestId : randomId();
  tabStorage.write(key, { requestId, time: Date.now() });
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
