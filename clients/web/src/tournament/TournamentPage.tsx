import "./tournament.css";
import { type Standings, type Tournament, TournamentState } from "guandan/v1/tournament_pb";
import { useEffect, useState } from "preact/hooks";
import { server, useRequest } from "../api/calls";
import { acceptTournamentLink, type EventLink, eventOf, eventToken } from "../api/eventTokens";
import { type Connection, follow } from "../api/follow";
import { linkTo, showAddress } from "../route";
import { ConnectionBanner, LoadingOrError, Page } from "../ui/Page";
import { words } from "../words";
import { CrossTable } from "./CrossTable";
import { PairList } from "./PairList";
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
  const [encounter, setEncounter] = useState<number[]>([]);
  useEffect(
    () =>
      follow({
        watch: (options) => server.watchTournament({ tournamentId }, { ...options, token }),
        onConnection: setConnection,
        onMessage: ({ tournament, standings }) => tournament && setLatest({ tournament, standings }),
      }),
    [tournamentId, token],
  );

  if (connection.state === "refused") return <LoadingOrError refusal={connection.reason} />;
  if (!latest) return <LoadingOrError />;
  const { tournament, standings } = latest;
  return (
    <Page>
      <Heading tournament={tournament} standings={standings} />
      {standings && <StandingsTable rows={standings.rows} />}
      {standings && <CrossTable standings={standings} chosen={encounter} onChoose={setEncounter} />}
      <PairList
        key={String(encounter)}
        tournament={tournament}
        event={event}
        entries={encounter}
        onShowAll={() => setEncounter([])}
      />
      <ConnectionBanner connection={connection} />
    </Page>
  );
}

function Heading({ tournament, standings }: { tournament: Tournament; standings?: Standings }) {
  const t = words();
  const { settings, state, round, pairsDone, pairsPlanned, waitingFor } = tournament;
  const sprt = standings?.sprt;
  const facts = [
    t.formats[settings?.format ?? 0],
    t.presets[settings?.rules?.preset === "competition" ? "competition" : "house"],
    round > 0 && t.round(round),
    t.progress(pairsDone, pairsPlanned),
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
      <progress max={pairsPlanned || 1} value={pairsDone} />
      {waitingFor && <p role="status">{waitingFor}</p>}
      {sprt && (
        <p>
          {t.sprt(t.verdicts[sprt.verdict])} · LLR {sprt.llr.toFixed(2)} [{sprt.lowerBound.toFixed(2)},{" "}
          {sprt.upperBound.toFixed(2)}]
        </p>
      )}
    </header>
  );
}
