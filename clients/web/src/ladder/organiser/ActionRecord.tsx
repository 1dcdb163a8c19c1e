import { ladders, withToken } from "../../api/calls";
import { ReadingStatus, usePages } from "../../ui/requests";
import { localTime, words } from "../../words";
import type { Session } from "../session";

export function ActionRecord({ session: { ladderId, organiserToken } }: { session: Session }) {
  const { nothingYet, organiser: t } = words();
  const { page, buttons } = usePages("", (pageToken, signal) =>
    ladders.listLadderActions({ ladderId, pageToken }, withToken(organiserToken, signal)),
  );
  return (
    <section class="panel" aria-label={t.sections.record}>
      <h2>{t.sections.record}</h2>
      <ReadingStatus of={page} />
      {page.value?.actions.length === 0 && <p class="muted">{nothingYet}</p>}
      <ol class="lines">
        {page.value?.actions.map(({ time, kind, name, subject, reason, tokenId }, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: an action has no id, and its row holds no state.
          <li key={index}>
            <p>
              <b>{t.actions[kind]}</b> {[name, subject].filter(Boolean).join(" · ")}
            </p>
            {reason && <p>{t.because(reason)}</p>}
            <small class="muted">{t.doneBy(localTime(time), tokenId)}</small>
          </li>
        ))}
      </ol>
      {buttons}
    </section>
  );
}
