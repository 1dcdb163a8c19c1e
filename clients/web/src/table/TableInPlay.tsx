import { type Card, Rank } from "guandan/v1/cards_pb";
import { MatchState } from "guandan/v1/match_pb";
import { useState } from "preact/hooks";
import { rankLabel, rankOf } from "../cards/faces";
import { cardsIn, type Deal } from "../deal/deal";
import { isOver } from "../deal/seats";
import { showCounter } from "../storage";
import { Button } from "../ui/controls";
import { useTicks } from "../ui/hooks";
import { Dialog } from "../ui/overlays";
import { TopBar } from "../ui/Page";
import { words } from "../words";
import { MessageButton } from "./messages";
import { OwnSeat } from "./OwnSeat";
import { LiveNameplate, PlayArea } from "./PlayArea";
import { Results } from "./Results";
import { ResignOffer } from "./resigning";
import { SeatList } from "./Seats";
import { isFree, isFriendlyAndLive } from "./seatActions";
import { SeatlessNotes } from "./sitting";
import { TableMenu } from "./TableMenu";
import type { DealtTable } from "./useTable";

/** A table with cards on it, for a player or a spectator. */
export function TableInPlay({ table, lostSeat }: { table: DealtTable; lostSeat?: string }) {
  const { match, deal, seat } = table;
  return (
    <div class="room table" data-turn={table.turn}>
      <TopBar>
        <Results table={table} />
        <div class="table-extras">
          {match.timeLeftMs !== undefined && !isOver(match) && <MatchClock table={table} />}
          <MessageButton table={table} />
        </div>
        {match.settings?.cardCounter && showCounter.value && <CardCounter deal={deal} hand={table.view.hand} />}
        <TableMenu table={table} />
        <ResignOffer table={table} />
      </TopBar>
      <main>
        <PlayArea table={table} />
        {seat === undefined ? (
          <div class="spectating">
            <LiveNameplate table={table} seat={0} />
            <VisitorNotes table={table} lostSeat={lostSeat} />
          </div>
        ) : (
          <OwnSeat key={seat} table={table} seat={seat} />
        )}
      </main>
    </div>
  );
}

/** In place of a hand: that the page only watches, and how it can come to play. */
function VisitorNotes({ table, lostSeat }: { table: DealtTable; lostSeat?: string }) {
  const t = words();
  const { match, reservedSeat } = table;
  const [isChoosing, setChoosing] = useState(false);
  const maySit = reservedSeat === undefined && isFriendlyAndLive(match) && match.seats.some(isFree);
  return (
    <div class="visitor-notes">
      <span class="badge">{match.state === MatchState.PAUSED ? t.paused : t.watching}</span>
      {reservedSeat === undefined && <SeatlessNotes table={table} lostSeat={lostSeat} />}
      {reservedSeat !== undefined && !isOver(match) && (
        <p class="warning" role="status">
          {t.youPlayNextDeal(t.winds[match.seats[reservedSeat]?.nextSeat ?? reservedSeat] ?? "")}
        </p>
      )}
      {maySit && (
        <Button class="primary" aria-haspopup="dialog" onClick={() => setChoosing(true)}>
          {t.takeSeat}
        </Button>
      )}
      {maySit && isChoosing && (
        <Dialog title={t.takeSeat} onClose={() => setChoosing(false)}>
          <SeatList table={table} />
          <p class="muted">{t.seatsChangeNextDeal}</p>
        </Dialog>
      )}
    </div>
  );
}

/** What is left of a timed match. It stands still while the match is paused. */
function MatchClock({ table: { match, receivedAt } }: { table: DealtTable }) {
  const t = words();
  const isRunning = match.state === MatchState.PLAYING;
  useTicks(isRunning ? 500 : undefined);
  const seconds = Math.ceil(((match.timeLeftMs ?? 0) - (isRunning ? performance.now() - receivedAt : 0)) / 1000);
  return seconds > 0 ? (
    <span class="badge match-clock" title={t.timeLeft}>
      {Math.floor(seconds / 60)}:{String(seconds % 60).padStart(2, "0")}
    </span>
  ) : (
    <span class="badge red match-clock" role="status">
      {t.lastDeal}
    </span>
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
