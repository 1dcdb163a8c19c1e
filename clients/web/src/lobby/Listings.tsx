import { ErrorReason } from "guandan/v1/errors_pb";
import { type Ladder, LadderState } from "guandan/v1/ladder_pb";
import { type Match, MatchState } from "guandan/v1/match_pb";
import { type Tournament, TournamentState } from "guandan/v1/tournament_pb";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isTemporary, ladders, matches, reasonOf, tournaments, useRequest, withToken } from "../api/calls";
import { eventToken, heldLadders } from "../api/eventTokens";
import { forgetToken, heldTables, noteOver, tokensFor, viewerToken } from "../api/tokens";
import { isOver, playerNames, TEAMS, teamOf } from "../deal/seats";
import { linkTo } from "../route";
import { Button } from "../ui/controls";
import { useTicks } from "../ui/hooks";
import { explain, words } from "../words";

const REFRESH_MS = 5000;
const ROWS_AT_A_TIME = 6;
const LIVE = [MatchState.WAITING, MatchState.PLAYING, MatchState.PAUSED];

export function Listings() {
  const t = words();
  const tablesIn = (states: MatchState[]) => async (pageSize: number) =>
    (await matches.listMatches({ states, pageSize, withoutTournaments: true })).matches.map(tableRow);
  return (
    <div class="listings">
      {heldTables().length > 0 && <Listing title={t.yourTables} load={ownTables} showsEveryLiveTable />}
      <Listing title={t.tables} load={tablesIn(LIVE)} />
      <Listing
        title={t.tournaments}
        load={async (pageSize) => (await tournaments.listTournaments({ pageSize })).tournaments.map(tournamentRow)}
      />
      <Listing title={t.ladders} load={ownAndPublicLadders} />
      <Listing title={t.finishedTables} load={tablesIn([MatchState.FINISHED])} />
    </div>
  );
}

interface ListingProps {
  title: string;
  load(size: number): Promise<JSX.Element[]>;
  /** Live tables do not count towards the rows that are shown at a time. */
  showsEveryLiveTable?: boolean;
}

function Listing({ title, load, showsEveryLiveTable }: ListingProps) {
  const t = words();
  const [size, setSize] = useState(ROWS_AT_A_TIME);
  // One row more than is shown tells whether there are more.
  const { value: rows, refusal } = useRequest(`${size} ${useTicks(REFRESH_MS)}`, () => load(size + 1));
  const live = showsEveryLiveTable ? rows?.filter(({ props }) => !isOver(props.match)) : [];
  const shown = size + (live?.length ?? 0);
  return (
    <section class="panel listing" aria-label={title}>
      <h2>{title}</h2>
      {rows?.length ? (
        <ul>{rows.slice(0, shown)}</ul>
      ) : (
        <p class="muted">{refusal ? explain(refusal) : rows ? t.nothingYet : t.loading}</p>
      )}
      {rows && rows.length > shown && <Button onClick={() => setSize(size + ROWS_AT_A_TIME)}>{t.more}</Button>}
    </section>
  );
}

/** Every live table that this browser holds a token of, and then the latest of those that are over. */
async function ownTables(mostOver: number) {
  const over = heldTables().filter((id) => tokensFor(id).isOver);
  const asked = heldTables().filter((id) => over.indexOf(id) < mostOver);
  const found = (await Promise.all(asked.map(ownTable))).filter((match) => match !== undefined);
  return [...found.filter((match) => !isOver(match)), ...found.filter(isOver)].map(tableRow);
}

async function ownTable(matchId: string): Promise<Match | undefined> {
  const token = viewerToken(matchId);
  try {
    const match = (await matches.getMatch({ matchId }, withToken(token))).snapshot?.match;
    if (match && isOver(match) && !tokensFor(matchId).isOver) noteOver(matchId);
    return match;
  } catch (error) {
    if (isTemporary(error) && reasonOf(error) !== ErrorReason.INTERNAL) throw error;
    if (!token || reasonOf(error) !== ErrorReason.BAD_TOKEN) return undefined;
    forgetToken(matchId, token);
    return viewerToken(matchId) ? ownTable(matchId) : undefined;
  }
}

/** A private ladder is not listed by the server, so those whose tokens this browser holds are fetched one by one. */
async function ownAndPublicLadders(pageSize: number) {
  async function find(ladderId: string) {
    try {
      const { ladder } = await ladders.getLadder({ ladderId }, withToken(eventToken({ ladder: ladderId })));
      return ladder ? [ladder] : [];
    } catch (error) {
      if (reasonOf(error) === ErrorReason.UNAVAILABLE) throw error;
      return [];
    }
  }
  const own = (await Promise.all(heldLadders().slice(0, pageSize).map(find))).flat();
  const listed = (await ladders.listLadders({ pageSize })).ladders.filter(
    ({ id }) => !own.some((held) => held.id === id),
  );
  return [...own, ...listed].map((ladder) => <LadderRow key={ladder.id} ladder={ladder} />);
}

function tableRow(match: Match) {
  return <TableRow key={match.id} match={match} />;
}

function tournamentRow(tournament: Tournament) {
  return <TournamentRow key={tournament.id} tournament={tournament} />;
}

function TableRow({ match }: { match: Match }) {
  const t = words();
  const names = playerNames(match);
  const namesOf = (team: number) =>
    match.seats.flatMap(({ player }, seat) =>
      teamOf(seat) === team ? [player ? names[seat] || t.defaultName : t.openSeat] : [],
    );
  return (
    <Row
      link={
        match.sealed ? linkTo("tournament", match.tournamentId) : linkTo(isOver(match) ? "replay" : "table", match.id)
      }
      title={match.settings?.title || t.untitled}
      detail={TEAMS.map((team) => [...new Set(namesOf(team))].join(" & ")).join(" – ")}
      state={t.matchStates[match.state]}
      isLive={!isOver(match)}
    />
  );
}

function TournamentRow({
  tournament: { id, settings, state, pairsDone, pairsVoid, pairsPlanned },
}: {
  tournament: Tournament;
}) {
  const t = words();
  return (
    <Row
      link={linkTo("tournament", id)}
      title={settings?.title || t.tournament}
      detail={`${t.formats[settings?.format ?? 0]} · ${t.progress(pairsDone - pairsVoid, pairsPlanned)}`}
      state={t.tournamentStates[state]}
      isLive={state === TournamentState.RUNNING}
    />
  );
}

function LadderRow({ ladder: { id, settings, state, entrants, encounters } }: { ladder: Ladder }) {
  const t = words().ladder;
  return (
    <Row
      link={linkTo("ladder", id)}
      title={settings?.title || t.untitled}
      detail={`${t.entrantCount(entrants)} · ${t.encounterCount(encounters)}`}
      state={t.states[state]}
      isLive={state !== LadderState.FINISHED}
    />
  );
}

function Row(row: { link: string; title: string; detail: string; state: string; isLive: boolean }) {
  return (
    <li>
      <a href={row.link}>
        <b class="name">{row.title}</b>
        <span class={row.isLive ? "badge gold" : "badge"}>{row.state}</span>
        <span class="name muted">{row.detail}</span>
      </a>
    </li>
  );
}
