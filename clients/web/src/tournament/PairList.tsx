import { type Pair, PairState, type Tournament, TournamentState } from "guandan/v1/tournament_pb";
import { useState } from "preact/hooks";
import { tournaments, useRequest, withToken } from "../api/calls";
import { type EventLink, eventToken } from "../api/eventTokens";
import { linkTo } from "../route";
import { Button } from "../ui/controls";
import { useTicks } from "../ui/hooks";
import { explain, percent, words } from "../words";

/** The standings change too often for this list to follow each change. */
const REFRESH_MS = 3000;
const PAIRS_ON_A_PAGE = 20;

interface Props {
  tournament: Tournament;
  event: EventLink;
  /** Lists only the pairs in which these entries play, or all pairs if empty. */
  entries: number[];
  onShowAll(): void;
}

export function PairList({ tournament, event, entries, onShowAll }: Props) {
  const t = words();
  const [pageTokens, setPageTokens] = useState([""]);
  const pageToken = pageTokens.at(-1);
  const ticks = useTicks(tournament.state === TournamentState.RUNNING ? REFRESH_MS : undefined);
  const {
    value: page,
    refusal,
    isCurrent,
  } = useRequest(`${pageToken} ${tournament.state} ${ticks}`, (signal) =>
    tournaments.listPairs(
      { tournamentId: tournament.id, entries, pageToken, pageSize: PAIRS_ON_A_PAGE },
      withToken(eventToken(event), signal),
    ),
  );
  const next = page?.nextPageToken;
  return (
    <section class="panel pair-list" aria-label={t.pairs} aria-busy={!isCurrent}>
      <header>
        <h2>{t.pairs}</h2>
        {entries.length > 0 && <Button onClick={onShowAll}>{t.allPairs}</Button>}
      </header>
      {refusal !== undefined && <p class="muted">{explain(refusal)}</p>}
      {page?.pairs.length === 0 && <p class="muted">{t.nothingYet}</p>}
      <ol>
        {page?.pairs.map((pair) => (
          <PairRow key={pair.number} pair={pair} tournament={tournament} event={event} />
        ))}
      </ol>
      <div class="buttons">
        {pageToken && <Button onClick={() => setPageTokens(pageTokens.slice(0, -1))}>{t.previousPage}</Button>}
        {next && (
          <Button onClick={() => next === pageToken || setPageTokens([...pageTokens, next])}>{t.nextPage}</Button>
        )}
      </div>
    </section>
  );
}

function PairRow({ pair, tournament, event }: { pair: Pair; tournament: Tournament; event: EventLink }) {
  const t = words();
  const isComplete = pair.state === PairState.COMPLETE;
  return (
    <li>
      <span class="muted">{pair.number}</span>
      <span class="name">{pair.entries.map((entry) => tournament.entries[entry]?.name).join(" – ")}</span>
      <span>
        {isComplete ? pair.scores.map(percent).join(" – ") : t.pairStates[pair.state]}{" "}
        {pair.forfeitedEntries.length > 0 && <span class="badge red">{t.forfeited}</span>}
      </span>
      <ReplayLinks matchIds={isComplete ? pair.matchIds : []} event={event} />
    </li>
  );
}

export function ReplayLinks({ matchIds, event }: { matchIds: string[]; event: EventLink }) {
  return (
    <span class="replay-links">
      {matchIds.map((matchId, index) => (
        <a key={matchId} href={linkTo("replay", matchId, event)}>
          {words().tableNumber(index + 1)}
        </a>
      ))}
    </span>
  );
}
