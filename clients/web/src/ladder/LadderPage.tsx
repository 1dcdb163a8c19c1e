import "../tournament/tournament.css";
import "./ladder.css";
import { ErrorReason } from "guandan/v1/errors_pb";
import { type Ladder, LadderState } from "guandan/v1/ladder_pb";
import { ladderTokens, workingTokens } from "../api/eventTokens";
import { linkTo } from "../route";
import { ConnectionBanner, Page } from "../ui/Page";
import { ReadingStatus, usePolled } from "../ui/requests";
import { localTime, words } from "../words";
import { EntrantPage } from "./entrant/EntrantPage";
import { OrganiserPage } from "./organiser/OrganiserPage";
import { Standings } from "./Standings";
import { entrantLink, loadLadder, organiserLink, type Session, sessionOf } from "./session";
import { JoinForm, RevokedLinks, TokenLink } from "./signIn";

interface Props {
  ladderId: string;
  query: URLSearchParams;
  visit: number;
}

export function LadderPage({ ladderId, query, visit }: Props) {
  const token = query.get("token");
  if (token) return <TokenLink key={visit} ladderId={ladderId} token={token} />;
  return <FollowedLadder ladderId={ladderId} query={query} visit={visit} />;
}

function FollowedLadder({ ladderId, query, visit }: Props) {
  const t = words().ladder;
  const invite = query.get("invite") ?? "";
  const polled = usePolled(invite, (signal) => loadLadder(ladderId, invite, signal));
  const session = polled.value && sessionOf(polled.value);
  const isLost = session && polled.error !== undefined;
  return (
    <Page>
      {session && <Heading ladder={session.ladder} />}
      <RevokedLinks ladderId={ladderId} tokens={ladderTokens(ladderId)} />
      <ReadingStatus of={polled} reasons={{ [ErrorReason.NOT_FOUND]: invite ? t.wrongInvite : t.notFound }} />
      {session && !invite && <Tabs session={session} query={query} />}
      {session && <Content key={`${visit} ${session.viewerToken}`} session={session} query={query} />}
      <ConnectionBanner connection={{ state: isLost ? "reconnecting" : "live" }} />
    </Page>
  );
}

function Content({ session, query }: { session: Session; query: URLSearchParams }) {
  const [invite, entrant, section] = ["invite", "entrant", "organiser"].map((key) => query.get(key));
  if (invite) return <JoinForm session={session} invite={invite} />;
  if (section) return <OrganiserPage session={session} section={section} />;
  if (entrant && /^\d{1,9}$/.test(entrant)) return <EntrantPage session={session} number={Number(entrant)} />;
  return <Standings session={session} />;
}

function Heading({ ladder }: { ladder: Ladder }) {
  const { presets, ladder: t } = words();
  const { settings, state, finalDone, finalPlanned } = ladder;
  const isOpen = state === LadderState.OPEN;
  const isOver = state === LadderState.FINISHED;
  const facts = [
    presets[settings?.rules?.preset === "competition" ? "competition" : "house"],
    t.entrantCount(ladder.entrants),
    t.encounterCount(ladder.encounters),
    settings?.isPrivate && t.isPrivate,
  ];
  return (
    <header class="tournament-heading ladder-heading">
      <h1>{settings?.title || t.untitled}</h1>
      <p>
        <span class={isOver ? "badge" : "badge gold"}>{t.states[state]}</span> {facts.filter(Boolean).join(" · ")}
      </p>
      {isOpen && settings?.deadline && <p>{t.closesAt(localTime(settings.deadline, true))}</p>}
      {!isOpen && <p class="muted">{t.closedAt(localTime(ladder.closeTime, true))}</p>}
      {state === LadderState.FINAL && (
        <label>
          {t.finalProgress(finalDone, finalPlanned)}
          <progress max={finalPlanned || 1} value={finalDone} />
        </label>
      )}
      {!isOver && ladder.runners === 0 && (
        <p class="warning" role="status">
          {t.noRunner}
        </p>
      )}
      {ladder.isIdle && ladder.runners > 0 && <p class="muted">{t.idle}</p>}
    </header>
  );
}

function Tabs({ session: { ladderId, organiserToken }, query }: { session: Session; query: URLSearchParams }) {
  const t = words();
  const own = new Map(
    workingTokens(ladderId).flatMap(({ entrant }) => (entrant ? [[entrant.number, entrant.name]] : [])),
  );
  const current = (isCurrent: boolean) => (isCurrent ? "page" : undefined);
  return (
    <nav class="tabs" aria-label={t.ladder.untitled}>
      <a href={linkTo("ladder", ladderId)} aria-current={current(!query.get("entrant") && !query.get("organiser"))}>
        {t.standings}
      </a>
      {[...own].map(([number, name]) => (
        <a
          key={number}
          class="name"
          href={entrantLink(ladderId, number)}
          aria-current={current(query.get("entrant") === String(number))}
        >
          {own.size > 1 ? name : t.entrant.yourBot}
        </a>
      ))}
      {organiserToken && (
        <a href={organiserLink(ladderId)} aria-current={current(Boolean(query.get("organiser")))}>
          {t.organiser.title}
        </a>
      )}
    </nav>
  );
}
