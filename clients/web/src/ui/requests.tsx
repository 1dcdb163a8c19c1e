/** How pages read from the server and change things, and how they show waiting and failure. */
import "./requests.css";
import { signal, useSignal } from "@preact/signals";
import { ErrorReason } from "guandan/v1/errors_pb";
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { detailOf, isTemporary, reasonOf } from "../api/calls";
import { explain, words } from "../words";
import { Button } from "./controls";
import { toastFailure } from "./overlays";

const POLL_MS = 10_000;
/** For something that the visitor is waiting for, such as a check. */
export const QUICK_POLL_MS = 2000;

/** Rises after each change that this tab makes, so that everything on the page is read again at once. */
const changes = signal(0);

export interface Polled<T> {
  value?: T;
  error?: unknown;
}

/**
 * Calls `read` now and then again after each answer, while the tab is visible. The last value outlasts a temporary
 * failure, but not a change of `key`.
 */
export function usePolled<T>(
  key: string,
  read: (signal: AbortSignal) => Promise<T>,
  delayMs: (value: T) => number | undefined = () => undefined,
): Polled<T> {
  const [result, setResult] = useState<Polled<T> & { key?: string }>({});
  const latest = useRef({ read, delayMs });
  latest.current = { read, delayMs };
  const changeCount = changes.value;

  // biome-ignore lint/correctness/useExhaustiveDependencies: a change is a reason to read again.
  useEffect(() => {
    const call = new AbortController();
    let timer: number | undefined;
    function pollWhenVisible() {
      if (document.hidden) document.addEventListener("visibilitychange", poll, { once: true, signal: call.signal });
      else void poll();
    }
    async function poll() {
      let waitMs = POLL_MS;
      try {
        const value = await latest.current.read(call.signal);
        if (call.signal.aborted) return;
        setResult({ key, value });
        waitMs = latest.current.delayMs(value) ?? POLL_MS;
      } catch (error) {
        if (call.signal.aborted) return;
        setResult((last) => ({ key, error, value: last.key === key && isTemporary(error) ? last.value : undefined }));
      }
      timer = setTimeout(pollWhenVisible, waitMs);
    }
    void poll();
    return () => {
      call.abort();
      clearTimeout(timer);
    };
  }, [key, changeCount]);

  return result.key === key ? result : {};
}

/** Says that something is being read, or why it could not be. */
export function ReadingStatus({ of: { value, error }, reasons }: { of: Polled<unknown>; reasons?: Reasons }) {
  const t = words();
  if (error === undefined) return value === undefined ? <p class="muted loading">{t.loading}</p> : null;
  // While an earlier value is shown, the page's banner reports a lost connection once for all its parts.
  if (value !== undefined && reasonOf(error) === ErrorReason.UNAVAILABLE) return null;
  return (
    <div class="row">
      <Failure error={error} reasons={reasons} />
      <Button onClick={() => changes.value++}>{t.tryAgain}</Button>
    </div>
  );
}

/** Input that the page refuses by itself. Its message is in the visitor's language. */
export class InputError extends Error {}

/** Sentences that fit one call better than the general ones. */
export type Reasons = Partial<Record<ErrorReason, string>>;

export function Failure({ error, reasons }: { error: unknown; reasons?: Reasons }) {
  if (error === undefined) return null;
  const sentence = error instanceof InputError ? error.message : reasons?.[reasonOf(error)];
  // Only the server knows how long a limit has to run.
  const detail = (!sentence || reasonOf(error) === ErrorReason.LIMIT_REACHED) && detailOf(error);
  return (
    <p class="failure" role="alert">
      {sentence ?? explain(reasonOf(error))} {detail && <span lang="en">{detail}</span>}
    </p>
  );
}

export interface Call {
  isBusy: boolean;
  error: unknown;
  /** Does nothing while earlier work is running, so that a double click sends one request. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useCall(): Call {
  const isBusy = useSignal(false);
  const error = useSignal<unknown>(undefined);
  const isShown = useRef(true);
  useEffect(
    () => () => {
      isShown.current = false;
    },
    [],
  );
  async function run(work: () => Promise<unknown>) {
    if (isBusy.value) return;
    [isBusy.value, error.value] = [true, undefined];
    try {
      await work();
    } catch (failure) {
      error.value = failure;
      if (!isShown.current) toastFailure(failure);
    }
    isBusy.value = false;
    changes.value++;
  }
  return { isBusy: isBusy.value, error: error.value, run };
}

interface CallFormProps {
  action: string;
  send(): Promise<unknown>;
  reasons?: Reasons;
  disabled?: boolean;
  class?: string;
  /** Shown before the button. */
  children?: ComponentChildren;
}

/** A form with one button, which shows that it is busy and why it failed. */
export function CallForm({ action, send, reasons, disabled, children, class: look = "primary" }: CallFormProps) {
  const call = useCall();
  function submit(event: SubmitEvent) {
    event.preventDefault();
    void call.run(send);
  }
  return (
    <form class="call-form" onSubmit={submit}>
      {children}
      <button type="submit" class={look} disabled={disabled} aria-busy={call.isBusy} onClick={ignoreSecondClick}>
        {action}
      </button>
      <Failure error={call.error} reasons={reasons} />
    </form>
  );
}

/** A quick call may be over before the second click of a double click. */
export function ignoreSecondClick(event: MouseEvent) {
  if (event.detail > 1) event.preventDefault();
}
