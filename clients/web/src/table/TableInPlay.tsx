import { type Card, Rank } from "guandan/v1/cards_pb";
import { MatchState } from "guandan/v1/match_pb";
import { rankLabel, rankOf } from "../cards/faces";
import { cardsIn, type Deal } from "../deal/deal";
import { showCounter } from "../storage";
import { TopBar } from "../ui/Page";
import { words } from "../words";
import { OwnSeat } from "./OwnSeat";
import { LiveNameplate, PlayArea } from "./PlayArea";
import { Results } from "./Results";
import { TableMenu } from "./TableMenu";
import type { DealtTable } from "./useTable";
import { RetakeSeatButtons } from "./WaitingRoom";

/** A table with cards on it, for a player or a spectator. */
export function TableInPlay({ table, onSit }: { table: DealtTable; onSit(seat: number): void }) {
  const t = words();
  const { match, deal, seat } = table;
  return (
    <div class="room table" data-turn={table.turn}>
      <TopBar>
        <Results table={table} />
        {match.settings?.cardCounter && showCounter.value && <CardCounter deal={deal} hand={table.view.hand} />}
        <TableMenu table={table} />
      </TopBar>
      <main>
        <PlayArea table={table} />
        {seat === undefined ? (
          <div class="spectating">
            <LiveNameplate table={table} seat={0} />
            <span class="badge">{match.state === MatchState.PAUSED ? t.paused : t.watching}</span>
            <RetakeSeatButtons match={match} onSit={onSit} />
          </div>
        ) : (
          <OwnSeat table={table} seat={seat} />
        )}
      </main>
    </div>
  );
}

const RANKS = Array.from({ length: Rank.BIG_JOKER - Rank.TWO + 1 }, (_, index): Rank => Rank.BIG_JOKER - index);

/** How many cards of each rank, out of two decks, are neither played nor in this hand. */
function CardCounter({ deal, hand }: { deal: Deal; hand: Card[] }) {
  const t = words();
  const seen = [...hand, ...cardsIn(deal.moves)].map(rankOf);
  const jokers: Partial<Record<Rank, string>> = {
    [Rank.BIG_JOKER]: t.jokerIndex.big,
    [Rank.SMALL_JOKER]: t.jokerIndex.small,
  };
  return (
    <dl class="card-counter" aria-label={t.counter} title={t.counter}>
      {RANKS.map((rank) => {
        const unseen = (jokers[rank] ? 2 : 8) - seen.filter((other) => other === rank).length;
        return (
          <div key={rank} data-level={rank === deal.start.level} data-gone={unseen === 0}>
            <dt>{jokers[rank] ?? rankLabel(rank)}</dt>
            <dd>{unseen}</dd>
          </div>
        );
      })}
    </dl>
  );
}
