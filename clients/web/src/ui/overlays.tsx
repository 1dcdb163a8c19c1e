import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { reasonOf } from "../api/calls";
import { explain, words } from "../words";

interface DialogProps {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <button type="button" class="quiet close" aria-label={words().close} onClick={onClose}>
          ✕
        </button>
      </header>
      {children}
    </dialog>
  );
}

const SHOWN_MS = 4000;
const message = signal("");
let timer: number | undefined;

export function toast(text: string) {
  message.value = text;
  clearTimeout(timer);
  timer = setTimeout(() => {
    message.value = "";
  }, SHOWN_MS);
}

export function toastFailure(error: unknown) {
  toast(explain(reasonOf(error)));
}

export function Toast() {
  const text = message.value;
  const element = useRef<HTMLDivElement>(null);
  // Only a popover can appear above an open dialog.
  useLayoutEffect(() => void element.current?.togglePopover(text !== ""));
  return (
    <div ref={element} class="toast" role="alert" popover="manual">
      {text}
    </div>
  );
}
