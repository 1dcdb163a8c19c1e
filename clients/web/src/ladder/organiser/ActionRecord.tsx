import { ladders, withToken } from "../../api/calls";
import { Pages } from "../../ui/Pages";
import { localTime, words } from "../../words";
import type { Session } from "../session";

export function ActionRecord({ session: { ladderId, organiserToken } }: { session: Session }) {
  const { nothingYet, organiser: t } = words();
  return (
    <section class="panel" aria-label={t.sections.record}>
      <h2>{t.sections.record}</h2>
      <Pages
        list="record"
        read={(pageToken, signal) =>
          ladders.listLadderActions({ ladderId, pageToken }, withToken(organiserToken, signal))
        }
      >
        {({ actions }) => (
          <>
            {actions.length === 0 && <p class="muted">{nothingYet}</p>}
            <ol class="lines">
              {actions.map(({ time, kind, name, subject, reason, tokenId }, index) => (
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
          </>
        )}
      </Pages>
    </section>
  );
}
