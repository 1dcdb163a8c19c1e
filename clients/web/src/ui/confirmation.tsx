/** The question that comes before an action that cannot be undone. */
import { signal, useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { words } from "../words";
import { TextField } from "./controls";
import { Dialog } from "./overlays";
import { CallForm } from "./requests";

/** Longer than the gap in a double click, whose second click may land on the dialog's button. */
const ARMING_MS = 700;
const LONGEST_REASON = 200;

export interface Question {
  /** The label of the button that confirms. */
  action: string;
  /** What will happen. */
  text: string;
  /** Whether a reason can be given for the record. */
  takesReason?: boolean;
  send(reason: string): Promise<unknown>;
  /** Takes the question's place once `send` has succeeded. Without it, the dialog closes. */
  outcome?(): JSX.Element;
}

const question = signal<(Question & { isDone?: boolean }) | undefined>(undefined);

export function ask(asked: Question) {
  question.value = asked;
}

function close() {
  question.value = undefined;
}

export function ConfirmButton({ label, ...asked }: Question & { label?: string }) {
  return (
    // The second click of a double click may come here from a dialog that the first has closed.
    <button type="button" aria-haspopup="dialog" onClick={({ detail }) => detail > 1 || ask(asked)}>
      {label ?? asked.action}
    </button>
  );
}

export function Confirmation() {
  useEffect(() => {
    addEventListener("hashchange", close);
    return () => removeEventListener("hashchange", close);
  }, []);
  return question.value ? <QuestionDialog asked={question.value} isDone={question.value.isDone} /> : null;
}

function QuestionDialog({ asked, isDone }: { asked: Question; isDone?: boolean }) {
  const t = words().ladder;
  const reason = useSignal("");
  const [opener] = useState(document.activeElement as HTMLElement | null);
  const [isArmed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => {
      clearTimeout(timer);
      setTimeout(() => opener?.focus({ preventScroll: true }));
    };
  }, [opener]);

  async function send() {
    await asked.send(reason.value.trim());
    // An outcome is shown even if the dialog was closed meanwhile, since it may hold the only copy of a token.
    if (asked.outcome) question.value = { ...asked, isDone: true };
    else if (question.value === asked) close();
  }

  return (
    <Dialog title={asked.action} onClose={close}>
      {isDone ? (
        asked.outcome?.()
      ) : (
        <CallForm action={asked.action} class="danger" disabled={!isArmed} send={send}>
          <p>{asked.text}</p>
          {asked.takesReason && <TextField label={t.reason} value={reason} maxLength={LONGEST_REASON} />}
        </CallForm>
      )}
    </Dialog>
  );
}
