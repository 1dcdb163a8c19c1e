/** What every call gets on its way out: a token, a time limit, retries and a request id. */
import { create, type DescMessage, type MessageShape, toBinary } from "@bufbuild/protobuf";
import { ConnectError, type Transport } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { invalidRequest, isTemporary } from "./refusals.js";
import { type RequestIdStorage, randomId, withKeptId } from "./requestIds.js";
import { type Log, Retries } from "./retries.js";

export interface ClientOptions {
  /** Sent with every call that has no `authorization` header of its own. */
  token?: string;
  /** How long one attempt at a call may take. Defaults to 8 s, and to 30 s for ladders, whose calls carry files. */
  timeoutMs?: number;
  /** How long a call is sent again after its first temporary failure. Defaults to 5 s. */
  retryForMs?: number;
  /**
   * Where to keep the id of a request until its outcome is known, so that the same call made again, even after a
   * reload, creates nothing twice. For pages only: two equal calls made at the same time then count as one.
   */
  requestIds?: RequestIdStorage;
  /** Gets a line for each retry. Defaults to `console.warn`. */
  log?: Log;
  /** Defaults to the global one. */
  fetch?: typeof fetch;
}

const TIMEOUT_MS = 8000;
const LADDER_TIMEOUT_MS = 30_000;
const RETRY_FOR_MS = 5000;
/** These have no request id, and would take effect a second time. */
const SENT_ONCE = ["ReplaceInvite", "ClaimJob", "ReportFault"];

export function createTransport(baseUrl: string, options: ClientOptions & { log: Log }): Transport {
  const { token, requestIds, retryForMs = RETRY_FOR_MS, log, fetch } = options;
  const plain = createConnectTransport({ baseUrl, useBinaryFormat: true, fetch });

  function headersOf(given: HeadersInit | undefined): Headers {
    const headers = new Headers();
    // A header cannot hold other characters. With them replaced, the server refuses the token as unknown.
    if (token) headers.set("authorization", `Bearer ${token.trim().replace(/[^ -~]/g, "?")}`);
    for (const [name, value] of new Headers(given)) headers.set(name, value);
    return headers;
  }

  return {
    stream: (method, signal, timeoutMs, header, input, values) =>
      plain.stream(method, signal, timeoutMs, headersOf(header), input, values),

    async unary(method, signal, timeoutMs, header, input, values) {
      const headers = headersOf(header);
      const request = create(method.input, input);
      const bytes = encode(method.input, request);
      const usualMs = options.timeoutMs ?? (method.parent.name === "LadderService" ? LADDER_TIMEOUT_MS : TIMEOUT_MS);
      const limitMs = timeoutMs ?? usualMs + ("waitMs" in request ? Math.max(Number(request.waitMs), 0) : 0);

      async function send(requestId?: string) {
        const message = (requestId ? { ...request, requestId } : request) as typeof input;
        const retries = new Retries(method.name, log);
        let giveUpAt: number | undefined;
        while (true) {
          try {
            return await plain.unary(method, signal, limitMs, headers, message, values);
          } catch (error) {
            giveUpAt ??= performance.now() + retryForMs;
            const mayRepeat = isTemporary(error) && !SENT_ONCE.includes(method.name);
            if (!mayRepeat || signal?.aborted || performance.now() >= giveUpAt) throw error;
            retries.count(error);
            await retries.wait(signal);
          }
        }
      }

      if (!("requestId" in request) || request.requestId) return send();
      if (!requestIds) return send(randomId());
      return withKeptId(requestIds, [baseUrl, method.name, headers.get("authorization"), bytes].join(" "), send);
    },
  };
}

/** Refuses a request that cannot be encoded, which would otherwise look like a cut connection and be retried. */
export function encode<Schema extends DescMessage>(schema: Schema, request: MessageShape<Schema>): Uint8Array {
  try {
    return toBinary(schema, request);
  } catch (error) {
    throw invalidRequest(ConnectError.from(error).rawMessage);
  }
}
