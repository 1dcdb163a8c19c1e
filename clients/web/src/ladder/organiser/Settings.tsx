import { type Timestamp, timestampDate, timestampFromDate } from "@bufbuild/protobuf/wkt";
import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import { ladders, withToken } from "../../api/calls";
import { ask, ConfirmButton } from "../../ui/confirmation";
import { Checkbox, TextField } from "../../ui/controls";
import { toast } from "../../ui/overlays";
import { CallForm, InputError } from "../../ui/requests";
import { words } from "../../words";
import type { Session } from "../session";

/** As a `datetime-local` field holds it: in the visitor's time zone, to the minute. */
function fieldValueOf(time: Timestamp | undefined): string {
  if (!time) return "";
  const date = timestampDate(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function Settings({ session: { ladderId, ladder, organiserToken, isOpen } }: { session: Session }) {
  const t = words().organiser;
  const title = useSignal(ladder.settings?.title ?? "");
  const deadline = useSignal(fieldValueOf(ladder.settings?.deadline));
  const isPrivate = useSignal(ladder.settings?.isPrivate ?? false);
  const typed = () => ({ title: title.value, deadline: deadline.value, isPrivate: isPrivate.value });
  const saved = useRef(typed());

  async function update() {
    // The server takes all the settings at once, so only what was edited here is laid over the newest ones.
    const [before, now] = [saved.current, typed()];
    const { settings } = (await ladders.getLadder({ ladderId }, withToken(organiserToken))).ladder ?? {};
    if (!settings) return;
    if (now.title !== before.title) settings.title = now.title.trim();
    if (now.isPrivate !== before.isPrivate) settings.isPrivate = now.isPrivate;
    if (now.deadline !== before.deadline) {
      settings.deadline = now.deadline ? timestampFromDate(new Date(now.deadline)) : undefined;
    }
    await ladders.updateLadder({ ladderId, settings }, withToken(organiserToken));
    saved.current = now;
    toast(t.saved);
  }

  async function save() {
    const isNewDeadline = deadline.value && deadline.value !== saved.current.deadline;
    if (isNewDeadline && new Date(deadline.value) <= new Date()) throw new InputError(t.deadlineIsPast);
    if (saved.current.isPrivate && !isPrivate.value)
      ask({ action: t.makePublic, text: t.makePublicHelp, send: update });
    else await update();
  }

  return (
    <div class="two-columns">
      <section class="panel" aria-label={t.sections.settings}>
        <h2>{t.sections.settings}</h2>
        <CallForm action={t.save} send={save}>
          <TextField label={t.ladderTitle} value={title} />
          <TextField
            type="datetime-local"
            label={t.deadline(Intl.DateTimeFormat().resolvedOptions().timeZone)}
            value={deadline}
            max="9999-01-01T00:00"
            disabled={!isOpen}
          />
          <Checkbox label={t.keepPrivate} value={isPrivate} />
          <p class="muted">{t.keepPrivateHelp}</p>
        </CallForm>
      </section>
      {isOpen && (
        <section class="panel" aria-label={t.closing}>
          <h2>{t.closing}</h2>
          <p class="muted">{t.closeHelp}</p>
          <div class="row">
            <ConfirmButton
              action={t.close}
              text={t.closeHelp}
              send={() => ladders.closeLadder({ ladderId }, withToken(organiserToken))}
            />
          </div>
        </section>
      )}
    </div>
  );
}
