/** Getting a ladder's token into this browser, by a link or an invitation, and out again. */
import { useSignal } from "@preact/signals";
import { ErrorReason } from "guandan/v1/errors_pb";
import { ladders, useRequest, withToken } from "../api/calls";
import { keepLadderToken, type LadderToken, signOut, workingTokens } from "../api/eventTokens";
import { linkTo } from "../route";
import { ConfirmButton } from "../ui/confirmation";
import { Button, ShareLink, TextField } from "../ui/controls";
import { LoadingOrError, Notice } from "../ui/Page";
import { CallForm } from "../ui/requests";
import { words } from "../words";
import { entrantLink, organiserLink, type Session } from "./session";

/** Keeps a link's token once the server has said whose it is, and goes to that person's page. */
export function TokenLink({ ladderId, token }: { ladderId: string; token: string }) {
  const t = words();
  const { value: outcome, refusal } = useRequest(token, async (signal) => {
    // A link from a chat may end in punctuation that a header cannot hold.
    const secret = token.replace(/[^!-~]/g, "");
    const { isOrganiser, entrant } = await ladders.getLadder({ ladderId }, withToken(secret, signal));
    if (!isOrganiser && !entrant) return "nobody's";
    keepLadderToken(ladderId, { token: secret, entrant: entrant && { number: entrant.number, name: entrant.name } });
    // Replacing the address keeps the token out of the address bar and out of reach of the Back button.
    location.replace(entrant ? entrantLink(ladderId, entrant.number) : organiserLink(ladderId));
    return "kept";
  });
  const isWrong = outcome === "nobody's" || refusal === ErrorReason.BAD_TOKEN;
  if (!isWrong) return <LoadingOrError refusal={refusal} />;
  return (
    <Notice text={outcome ? t.ladder.otherToken : t.ladder.badLink}>
      <Button onClick={() => location.replace(linkTo("ladder", ladderId))}>{t.standings}</Button>
    </Notice>
  );
}

export function JoinForm({ session: { ladderId, isOpen }, invite }: { session: Session; invite: string }) {
  const { standings, ladder: t } = words();
  const name = useSignal("");
  const joined = workingTokens(ladderId).find(({ entrant }) => entrant)?.entrant;

  async function join() {
    const request = { ladderId, invite, name: name.value.trim() };
    const { entrant, token } = await ladders.joinLadder(request);
    if (!entrant) return;
    keepLadderToken(ladderId, { token, entrant: { number: entrant.number, name: entrant.name } });
    location.replace(entrantLink(ladderId, entrant.number));
  }

  const reasons = {
    [ErrorReason.ALREADY_EXISTS]: t.nameTaken,
    [ErrorReason.BAD_TOKEN]: t.wrongInvite,
    [ErrorReason.FORBIDDEN]: t.wrongInvite,
    [ErrorReason.NOT_FOUND]: t.wrongInvite,
    [ErrorReason.WRONG_STATE]: t.tooLateToJoin,
  };
  return (
    <section class="panel join">
      <h2>{t.joinTitle}</h2>
      {joined && <a href={entrantLink(ladderId, joined.number)}>{t.alreadyJoined(joined.name)}</a>}
      {isOpen ? (
        <CallForm action={t.join} send={join} reasons={reasons}>
          <p class="muted">{t.joinHelp}</p>
          <TextField label={t.entrantName} value={name} required />
        </CallForm>
      ) : (
        <p>
          {t.tooLateToJoin} <a href={linkTo("ladder", ladderId)}>{standings}</a>
        </p>
      )}
    </section>
  );
}

export function RevokedLinks({ ladderId, tokens }: { ladderId: string; tokens: LadderToken[] }) {
  const t = words().ladder;
  return tokens
    .filter(({ isRevoked }) => isRevoked)
    .map(({ token, entrant }) => (
      <div key={token} class="warning row" role="alert">
        <p>{entrant ? t.entrantLinkRevoked(entrant.name) : t.organiserLinkRevoked}</p>
        <Button onClick={() => signOut(ladderId, entrant?.number)}>{t.forgetLink}</Button>
      </div>
    ));
}

interface OwnLinkProps {
  ladderId: string;
  token: string;
  /** Undefined for the organiser. */
  entrant?: number;
  isShown?: boolean;
}

/** The link that signs its holder in elsewhere. It is folded away unless `isShown`, since a screen may be shared. */
export function OwnLink({ ladderId, token, entrant, isShown }: OwnLinkProps) {
  const t = words().ladder;
  async function leave() {
    signOut(ladderId, entrant);
    location.replace(linkTo("ladder", ladderId));
  }
  return (
    <section class="panel" aria-label={t.keepLink}>
      <header>
        <h2>{t.keepLink}</h2>
        <ConfirmButton action={t.signOut} text={t.signOutHelp} send={leave} />
      </header>
      <p class="muted">{t.keepLinkHelp}</p>
      <details open={isShown}>
        <summary>{t.showLink}</summary>
        <ShareLink label={t.ownLink} link={linkTo("ladder", ladderId, { token })} />
      </details>
    </section>
  );
}
