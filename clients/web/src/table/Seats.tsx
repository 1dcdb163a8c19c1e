/** Who has each seat and what is about to change, with the buttons that change it. */
import { type Match, MatchState, PlayerKind, type Seat } from "guandan/v1/match_pb";
import { useState } from "preact/hooks";
import { Avatar } from "../deal/components";
import { isOver, nameOf, SEATS } from "../deal/seats";
import { NameField } from "../lobby/Lobby";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { words } from "../words";
import { actionsFor, isFree } from "./seatActions";
import { ownSeatAt } from "./sitting";
import type { Table } from "./useTable";

interface SeatProps {
  table: Table;
  seat: number;
}

/** The badges that a nameplate has room for. */
export function SeatBadges({ match, seat }: { match: Match; seat: number }) {
  const t = words();
  const { isHost, isOpen, nextPlayer, nextSeat, offersToResign } = match.seats[seat] as Seat;
  if (isOver(match)) return null;
  return (
    <>
      {isHost && <span class="badge">{t.host}</span>}
      {isOpen && !nextPlayer && <span class="badge">{t.open}</span>}
      {nextPlayer && <span class="badge gold name">{t.nextPlayer(nextPlayer.name || t.defaultName)}</span>}
      {nextSeat !== undefined && <span class="badge gold">{t.nextSeat(t.winds[nextSeat] ?? "")}</span>}
      {offersToResign && <span class="badge red">{t.offersToResign}</span>}
    </>
  );
}

/** A seat's name and all its badges. */
export function Occupant({ table, seat }: SeatProps) {
  const t = words();
  const { match } = table;
  const { player, away, isAwaited } = match.seats[seat] as Seat;
  return (
    <>
      <b class="name">{player ? nameOf(match, seat) : t.openSeat}</b>
      <span class="seat-badges">
        {seat === table.seat && <span class="badge gold">{t.you}</span>}
        {player && player.kind !== PlayerKind.PERSON && (
          <span class="badge">{player.strategy === "expert" ? t.expertBot : t.bot}</span>
        )}
        <SeatBadges match={match} seat={seat} />
        {(isAwaited || away) && <span class="badge red">{isAwaited ? t.awaited : t.away}</span>}
      </span>
    </>
  );
}

/** The seat's likeliest action, and a button that opens the others. */
export function SeatButtons({ table, seat }: SeatProps) {
  const t = words();
  const [isOpen, setOpen] = useState(false);
  const actions = actionsFor(table, seat);
  const main = actions.find(({ isMain }) => isMain);
  const player = table.match.seats[seat]?.player;
  const title = t.seatTitle(t.winds[seat] ?? "", player ? nameOf(table.match, seat) : t.openSeat);
  const hasOthers = actions.some((action) => action !== main);
  return (
    <>
      {main && (
        <Button class={ownSeatAt(table) === undefined ? "primary" : ""} onClick={main.run}>
          {main.label}
        </Button>
      )}
      {hasOthers && (
        <Button class="quiet seat-more" aria-label={title} aria-haspopup="dialog" onClick={() => setOpen(true)}>
          ⋯
        </Button>
      )}
      {isOpen && hasOthers && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          <div class="seat-actions">
            {actions.map(({ label, run }) => (
              <Button
                key={label}
                onClick={async () => {
                  await run();
                  setOpen(false);
                }}
              >
                <span class="name">{label}</span>
              </Button>
            ))}
          </div>
          {table.match.state !== MatchState.WAITING && <p class="muted">{t.seatsChangeNextDeal}</p>}
        </Dialog>
      )}
    </>
  );
}

/** The four seats during play. */
export function SeatList({ table }: { table: Table }) {
  const t = words();
  const { match } = table;
  const changes = nextDealChanges(match);
  return (
    <>
      {ownSeatAt(table) === undefined && match.seats.some(isFree) && <NameField />}
      <ul class="seat-list" aria-label={t.players}>
        {SEATS.map((seat) => (
          <li key={seat} data-seat={seat}>
            <Avatar seat={seat} />
            <span class="occupant">
              <Occupant table={table} seat={seat} />
            </span>
            <SeatButtons table={table} seat={seat} />
          </li>
        ))}
      </ul>
      {changes && <p class="warning">{changes}</p>}
    </>
  );
}

/** A sentence about who sits where from the next deal. Empty if nothing changes. */
function nextDealChanges(match: Match): string {
  const t = words();
  const changes = match.seats.flatMap(({ nextPlayer, nextSeat }, seat) => {
    if (!nextPlayer && nextSeat === undefined) return [];
    const name = nextPlayer ? nextPlayer.name || t.defaultName : nameOf(match, seat);
    return [t.sitsAt(name, t.winds[nextSeat ?? seat] ?? "")];
  });
  return changes.length ? t.fromNextDeal(changes) : "";
}
