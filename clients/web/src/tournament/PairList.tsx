import { Format, type Pair, PairState, type Tournament, TournamentState } from "guandan/v1/tournament_pb";
import type { Ref } from "preact";
import { tournaments, withToken } from "../api/calls";
import { type EventLink, eventToken } from "../api/eventTokens";
import { linkTo } from "../route";
import { Button } from "../ui/controls";
import { Pages } from "../ui/Pages";
import { percent, words } from "../words";

/** The standings change too often for this list to follow each change. */
const REFRESH_MS = 3000;
const PAIRS_ON_A_PAGE = 20;

interface Props {
  panel: Ref<HTMLElement>;
  tournament: Tournament;
  event: EventLink;
  /** Lists only the pairs between these entries, from the side of the first, or all pairs if empty. */
  entries: number[];
  onShowAll(): void;
}

export function hasRounds({ settings }: Tournament): boolean {
  return settings?.format === Format.SWISS || settings?.format === Format.KNOCKOUT;
}

function namesOf(tournament: Tournament, entries: number[]): string {
  return entries.map((entry) => tournament.entries[entry]?.name).join(" – ");
}

export function PairList({ panel, tournament, event, entries, onShowAll }: Props) {
  const t = words();
  return (
    <section ref={panel} class="panel pair-list" aria-label={t.pairs} tabIndex={-1}>
      <header>
        <h2>{entries.length > 0 ? namesOf(tournament, entries) : t.pairs}</h2>
        {entries.length > 0 && <Button onClick={onShowAll}>{t.allPairs}</Button>}
      </header>
      <Pages
        list={String(entries)}
        revision={`${tournament.state} ${tournament.endTime?.seconds}`}
        read={(pageToken, signal) =>
          tournaments.listPairs(
            { tournamentId: tournament.id, entries, pageToken, pageSize: PAIRS_ON_A_PAGE },
            withToken(eventToken(event), signal),
          )
        }
        delayMs={() => (tournament.state === TournamentState.RUNNING ? REFRESH_MS : undefined)}
      >
        {({ pairs }) => (
          <>
            {pairs.length === 0 && <p class="muted">{t.nothingYet}</p>}
            <ol>
              {pairs.map((pair) => (
                <PairRow key={pair.number} pair={pair} tournament={tournament} event={event} first={entries[0]} />
              ))}
            </ol>
          </>
        )}
      </Pages>
    </section>
  );
}

interface RowProps {
  pair: Pair;
  tournament: Tournament;
  event: EventLink;
  /** The entry to name first. */
  first?: number;
}

function PairRow({ pair, tournament, event, first }: RowProps) {
  const t = words();
  const isComplete = pair.state === PairState.COMPLETE;
  const inOrder = (sides: number[]) => (pair.entries[1] === first ? [...sides].reverse() : sides);
  const scores = inOrder(pair.scores).map((score) => percent(score));
  return (
    <li>
      <span class="muted">{pair.number}</span>
      <span class="opponents">
        {namesOf(tournament, inOrder(pair.entries))}{" "}
        {hasRounds(tournament) && <small class="muted scores">{t.round(pair.round)}</small>}{" "}
        {pair.tieBreak && <span class="badge">{t.tieBreak}</span>}
      </span>
      <span>
        <span class="scores">{scores.join(" – ") || t.pairStates[pair.state]}</span>{" "}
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
