import "./tournament.css";
import { Format, type Standings, type Tournament, TournamentState } from "guandan/v1/tournament_pb";
import { useEffect, useRef, useState } from "preact/hooks";
import { server, useRequest } from "../api/calls";
import { acceptTournamentLink, type EventLink, eventOf, eventToken } from "../api/eventTokens";
import { type Connection, follow } from "../api/follow";
import { linkTo, showAddress } from "../route";
import { useKeptSignal } from "../ui/history";
import { ConnectionBanner, LoadingOrError, Page } from "../ui/Page";
import { fixed, words } from "../words";
import { CrossTable } from "./CrossTable";
import { hasRounds, PairList } from "./PairList";
import { Rounds } from "./Rounds";
import { StandingsTable } from "./StandingsTable";

export function TournamentPage({ tournamentId, query }: { tournamentId: string; query: URLSearchParams }) {
  const { ladder } = eventOf(query);
  const { isCurrent, refusal } = useRequest(tournamentId, async (signal) => {
    await acceptTournamentLink(tournamentId, query.get("token"));
    // Tokens leave the address bar, where they would be copied or bookmarked by mistake.
    if (!signal.aborted) showAddress(linkTo("tournament", tournamentId, eventOf(query)));
  });
  if (!isCurrent || refusal !== undefined) return <LoadingOrError refusal={refusal} />;
  const event: EventLink = ladder ? { ladder } : { tournament: tournamentId };
  return <FollowedTournament tournamentId={tournamentId} event={event} />;
}

function FollowedTournament({ tournamentId, event }: { tournamentId: string; event: EventLink }) {
  const token = eventToken(event);
  const [latest, setLatest] = useState<{ tournament: Tournament; standings?: Standings }>();
  const [connection, setConnection] = useState<Connection>({ state: "connecting" });
  const chosen = useKeptSignal<number[]>("chosen", []);
  const pairList = useRef<HTMLElement>(null);
  useEffect(
    () =>
      follow({
        watch: (options) => server.withToken(token).watchTournament({ tournamentId }, options),
        onConnection: setConnection,
        onMessage: ({ tournament, standings }) => tournament && setLatest({ tournament, standings }),
      }),
    [tournamentId, token],
  );

  if (connection.state === "refused") return <LoadingOrError refusal={connection.reason} />;
  if (!latest) return <LoadingOrError />;
  const { tournament, standings } = latest;
  const format = tournament.settings?.format;
  const isDrawn = standings && standings.encounters.length > 0;

  function choose(entries: number[]) {
    chosen.value = entries;
    pairList.current?.focus({ preventScroll: true });
    pairList.current?.scrollIntoView();
  }

  return (
    <Page>
      <Heading tournament={tournament} standings={standings} />
      {standings && <StandingsTable rows={standings.rows} ranksByPoints={hasRounds(tournament)} />}
      {isDrawn && hasRounds(tournament) && (
        <Rounds tournament={tournament} encounters={standings.encounters} chosen={chosen.value} onChoose={choose} />
      )}
      {isDrawn && format !== Format.KNOCKOUT && (
        <CrossTable standings={standings} chosen={chosen.value} onChoose={choose} />
      )}
      <PairList
        panel={pairList}
        tournament={tournament}
        event={event}
        entries={chosen.value}
        onShowAll={() => choose([])}
      />
      <ConnectionBanner connection={connection} />
    </Page>
  );
}

function Heading({ tournament, standings }: { tournament: Tournament; standings?: Standings }) {
  const t = words();
  const { settings, state, round, pairsDone, pairsVoid, pairsPlanned, waitingFor } = tournament;
  const [first = "", second = ""] = tournament.entries.map(({ name }) => name);
  // Cancelling voids every pair that was not played, so there a count of them would add nothing.
  const voided = state === TournamentState.CANCELLED ? 0 : pairsVoid;
  const sprt = standings?.sprt;
  const facts = [
    t.formats[settings?.format ?? 0],
    t.presets[settings?.rules?.preset === "competition" ? "competition" : "house"],
    round > 0 && hasRounds(tournament) && t.round(round),
    t.progress(pairsDone - pairsVoid, pairsPlanned),
    voided > 0 && t.voidPairs(voided),
    settings?.isPrivate && t.ladder.isPrivate,
  ];
  return (
    <header class="tournament-heading">
      <h1>{settings?.title || t.tournament}</h1>
      <p>
        <span class={state === TournamentState.RUNNING ? "badge gold" : "badge"}>{t.tournamentStates[state]}</span>{" "}
        {facts.filter(Boolean).join(" · ")}
      </p>
      {tournament.ladderId && <a href={linkTo("ladder", tournament.ladderId)}>{t.ladder.untitled}</a>}
      <progress max={pairsPlanned - voided || 1} value={pairsDone - pairsVoid} />
      {waitingFor && (
        <p role="status" lang="en">
          {waitingFor}
        </p>
      )}
      {sprt && (
        <p>
          {t.sprt(t.verdicts[sprt.verdict](first, second))}{" "}
          <span class="muted scores">
            LLR {fixed(sprt.llr, 2)} [{fixed(sprt.lowerBound, 2)}, {fixed(sprt.upperBound, 2)}]
          </span>
        </p>
      )}
    </header>
  );
}
