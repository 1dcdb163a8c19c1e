import "./controls.css";
import type { Signal } from "@preact/signals";
import type { ButtonHTMLAttributes, ComponentChildren, InputHTMLAttributes } from "preact";
import { useRef, useState } from "preact/hooks";
import { words } from "../words";
import { toast, toastFailure } from "./overlays";

/**
 * `run` does nothing while earlier work is running, and explains a failure to the player. It returns whether it
 * started work that takes time.
 */
export function useBusy() {
  // State changes only at the next render, which may come after the next click.
  const isRunning = useRef(false);
  const [isBusy, setBusy] = useState(false);

  function run(start: () => unknown): boolean {
    const work = isRunning.current ? undefined : start();
    if (!(work instanceof Promise)) return false;
    isRunning.current = true;
    setBusy(true);
    void work.catch(toastFailure).finally(() => {
      isRunning.current = false;
      setBusy(false);
    });
    return true;
  }

  return { isBusy, run };
}

interface ButtonProps extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, "onClick"> {
  /** If it returns a promise, the button is busy until that settles, and a failure is explained to the player. */
  onClick(): unknown;
  /** Quick clicks all count although `onClick` returns a promise, as when the player steps through hints. */
  repeats?: boolean;
}

/** The button that the second click of a double click may press, and what it said at the first. */
let repeatable: { button: Element; text: string | null } | undefined;

/** A double click neither makes a call twice, nor presses what its first click put under the pointer. */
export function Button({ onClick, repeats, ...attributes }: ButtonProps) {
  const { isBusy, run } = useBusy();

  function click(event: MouseEvent) {
    const button = event.currentTarget as Element;
    const text = button.textContent;
    if (event.detail > 1 && (repeatable?.button !== button || repeatable.text !== text)) return;
    repeatable = run(onClick) && !repeats ? undefined : { button, text };
  }

  // A click leaves the focus where it was, so Enter after a click on Hint plays the hint.
  return (
    <button
      type="button"
      aria-busy={isBusy}
      onMouseDown={(event) => event.preventDefault()}
      onClick={click}
      {...attributes}
    />
  );
}

interface FormProps {
  /** As for `Button`. The form's `type="submit"` button shows that it is busy. */
  onSubmit(fields: FormData): unknown;
  class?: string;
  children: ComponentChildren;
}

export function Form({ onSubmit, ...attributes }: FormProps) {
  const { isBusy, run } = useBusy();

  function submit(event: SubmitEvent) {
    event.preventDefault();
    run(() => onSubmit(new FormData(event.target as HTMLFormElement)));
  }
  // A quick call may be over before the second click of a double click.
  function ignoreSecondClick(event: MouseEvent) {
    if (event.detail > 1 && (event.target as Element).closest("[type=submit]")) event.preventDefault();
  }

  return <form aria-busy={isBusy} onSubmit={submit} onClickCapture={ignoreSecondClick} {...attributes} />;
}

interface FieldProps<T> {
  label: string;
  value: Signal<T>;
}

type InputAttributes = Pick<InputHTMLAttributes, "placeholder" | "maxLength" | "required" | "disabled" | "max"> & {
  type?: "search" | "datetime-local";
};

export function TextField({ label, value, ...attributes }: FieldProps<string> & InputAttributes) {
  return (
    <label class="field">
      {label}
      <input
        maxLength={64}
        {...attributes}
        value={value.value}
        onInput={(event) => {
          value.value = event.currentTarget.value;
        }}
      />
    </label>
  );
}

export function Checkbox({ label, value }: FieldProps<boolean>) {
  return (
    <label class="checkbox">
      <input
        type="checkbox"
        checked={value.value}
        onChange={(event) => {
          value.value = event.currentTarget.checked;
        }}
      />
      {label}
    </label>
  );
}

export function Select<T>({ label, value, options, name }: FieldProps<T> & { options: T[]; name(option: T): string }) {
  return (
    <label class="field">
      {label}
      <select
        onChange={(event) => {
          value.value = options[event.currentTarget.selectedIndex] as T;
        }}
      >
        {options.map((option) => (
          <option key={String(option)} selected={option === value.value}>
            {name(option)}
          </option>
        ))}
      </select>
    </label>
  );
}

function absolute(link: string) {
  return new URL(link, location.href).href;
}

export function CopyButton({ link }: { link: string }) {
  const t = words();
  async function copy() {
    try {
      await navigator.clipboard.writeText(absolute(link));
      toast(t.copied);
    } catch {
      // Browsers offer no clipboard to a page served over plain HTTP from another machine.
      toast(t.copyYourself);
    }
  }
  return <Button onClick={copy}>{t.copy}</Button>;
}

export function ShareLink({ label, link }: { label: string; link: string }) {
  return (
    <div class="share-link">
      <label class="field">
        {label}
        <input readOnly value={absolute(link)} onFocus={(event) => event.currentTarget.select()} />
      </label>
      <CopyButton link={link} />
    </div>
  );
}
