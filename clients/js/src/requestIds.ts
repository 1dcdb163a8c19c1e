/** Request ids, which let the server recognise a request that it has carried out already. */
import { isTemporary } from "./refusals.js";

/** After this long, the same request more likely means a new wish than a retry. */
const KEPT_MS = 600_000;

/** Such as `sessionStorage`. */
export interface RequestIdStorage {
  getItem(key: string): string | null;
  setItem(key: string, value: string): void;
  removeItem(key: string): void;
}

/** 128 random bits as hex. It stands in for `crypto.randomUUID`, which a page served over plain HTTP lacks. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Gives `send` the id of the last `request` like this one if its outcome is still unknown, or else a new id. */
export async function withKeptId<T>(
  storage: RequestIdStorage,
  request: string,
  send: (requestId: string) => Promise<T>,
): Promise<T> {
  const key = `guandan.request.${digest(request)}`;
  const [keptId, time] = storage.getItem(key)?.split(" ") ?? [];
  const requestId = keptId && Date.now() - Number(time) < KEPT_MS ? keptId : randomId();
  storage.setItem(key, `${requestId} ${Date.now()}`);
  try {
    const response = await send(requestId);
    storage.removeItem(key);
    return response;
  } catch (error) {
    if (!isTemporary(error)) storage.removeItem(key);
    throw error;
  }
}

/** FNV-1a, which keeps tokens and whole files out of the storage. Plain HTTP pages have no `crypto.subtle`. */
function digest(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash.toString(36);
}
