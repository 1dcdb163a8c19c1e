import { Role } from "guandan/v1/account_service_pb";
import type { NamedToken } from "guandan/v1/organiser_pb";
import { ladders, withToken } from "../../api/calls";
import { keepLadderToken } from "../../api/eventTokens";
import { linkTo } from "../../route";
import { ConfirmButton } from "../../ui/confirmation";
import { ShareLink } from "../../ui/controls";
import { ReadingStatus, usePolled } from "../../ui/requests";
import { words } from "../../words";
import { useNameSearch } from "../nameSearch";
import type { Session } from "../session";

export function Tokens({ session }: { session: Session }) {
  const t = words().organiser;
  const { ladderId, organiserToken } = session;
  const polled = usePolled("", (signal) => ladders.listLadderTokens({ ladderId }, withToken(organiserToken, signal)));
  const holderOf = ({ name, token }: NamedToken) => name || (token?.role === Role.HOST ? t.title : t.runners);
  const search = useNameSearch(polled.value?.tokens ?? [], holderOf);
  return (
    <section class="panel" aria-label={t.sections.tokens}>
      <h2>{t.sections.tokens}</h2>
      <p class="muted">{t.tokensHelp}</p>
      <div class="row">
        <ReplaceTokenButton session={session} holder={Role.HOST} action={t.replaceHost} text={t.replaceHostHelp} />
        <ReplaceTokenButton session={session} holder={Role.RUNNER} action={t.issueRunner} text={t.issueRunnerHelp} />
      </div>
      <ReadingStatus of={polled} />
      {search.field}
      <ul class="lines">
        {search.rows.map((named) => (
          <li key={named.token?.id} class="row">
            <div class="grows">
              <p>{named.name || <span class="badge">{holderOf(named)}</span>}</p>
              <small class="muted">
                <code>{named.token?.id}</code>
              </small>
            </div>
            <ConfirmButton
              action={t.revoke}
              text={named.token?.role === Role.HOST ? t.revokeHostHelp : t.revokeHelp(holderOf(named))}
              takesReason
              send={(reason) =>
                ladders.revokeLadderToken({ ladderId, tokenId: named.token?.id, reason }, withToken(organiserToken))
              }
            />
          </li>
        ))}
      </ul>
      {polled.value && search.footer}
    </section>
  );
}

interface ReplaceProps {
  session: Session;
  holder: Role;
  entrant?: number;
  action: string;
  text: string;
}

/** Issues a new token, and shows it once. */
export function ReplaceTokenButton({
  session: { ladderId, organiserToken },
  holder,
  entrant,
  action,
  text,
}: ReplaceProps) {
  const t = words().organiser;
  let token = "";

  async function replace(reason: string) {
    const request = { ladderId, role: holder, entrant, reason };
    ({ token } = await ladders.replaceLadderToken(request, withToken(organiserToken)));
    // The token that made this call may be the one that it revoked.
    if (holder === Role.HOST) keepLadderToken(ladderId, { token });
  }

  const outcome = () => (
    <>
      <p role="status">{holder === Role.RUNNER ? t.newRunnerToken : t.newLink}</p>
      {holder === Role.RUNNER ? (
        <input readOnly aria-label={t.runnerToken} value={token} onFocus={(event) => event.currentTarget.select()} />
      ) : (
        <ShareLink label={t.link} link={linkTo("ladder", ladderId, { token })} />
      )}
    </>
  );
  return <ConfirmButton action={action} text={text} takesReason send={replace} outcome={outcome} />;
}
