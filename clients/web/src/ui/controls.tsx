import type { Signal } from "@preact/signals";
import type { ButtonHTMLAttributes, InputHTMLAttributes } from "preact";
import { useState } from "preact/hooks";
import { words } from "../words";
import { toast, toastFailure } from "./overlays";

interface ButtonProps extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, "onClick"> {
  /** If it returns a promise, clicks are ignored until that settles, and a failure is explained to the player. */
  onClick(): unknown;
}

export function Button({ onClick, ...attributes }: ButtonProps) {
  const [busy, setBusy] = useState(false);

  async function click() {
    const work = busy ? undefined : onClick();
    if (!(work instanceof Promise)) return;
    setBusy(true);
    await work.catch(toastFailure);
    setBusy(false);
  }

  // A click leaves the focus where it was, so Enter after a click on Hint plays the hint.
  return (
    <button
      type="button"
      aria-busy={busy}
      onMouseDown={(event) => event.preventDefault()}
      onClick={click}
      {...attributes}
    />
  );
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
