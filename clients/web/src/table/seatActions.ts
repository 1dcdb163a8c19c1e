/** What the page's player, a visitor or the host can do about each seat. */
import { type Match, MatchState, PlayerKind, type Seat } from "guandan/v1/match_pb";
import { matches, withToken } from "../api/calls";
import { tabPlayer, tabToken, tokensFor } from "../api/tokens";
import { isOver, nameOf, SEATS } from "../deal/seats";
import { botStrategy } from "../storage";
import { ask } from "../ui/confirmation";
import { words } from "../words";
import { askToLeave, ownSeatAt, takeSeat } from "./sitting";
import type { Table } from "./useTable";

export interface SeatAction {
  label: string;
  run(): unknown;
  /** Worth a button beside the seat. The rest are in the seat's dialog. */
  isMain?: boolean;
}

export function hasSeatedHost(match: Match): boolean {
  return match.seats.some(({ isHost }) => isHost);
}

/** The token that has the host's rights, if this tab holds it. */
export function hostTokenAt({ match, isHost }: Table): string | undefined {
  if (isHost) return tabToken(match.id);
  return hasSeatedHost(match) ? undefined : tokensFor(match.id).host;
}

/** Whether seats can change and players can resign or talk. A tournament's tables allow none of these. */
export function isFriendlyAndLive(match: Match): boolean {
  return !match.tournamentId && !isOver(match);
}

/** Whether a person can take the seat. */
export function isFree({ player, isOpen, nextPlayer }: Seat): boolean {
  return !player || (isOpen && !nextPlayer);
}

/** Seats a bot under a name that nobody else at the table has. */
export async function seatBots(table: Table, seats: number[], strategy = botStrategy.value) {
  const { botNames } = words();
  const taken = table.match.seats.flatMap(({ player }, seat) => (seats.includes(seat) ? [] : [player?.name]));
  for (const seat of seats) {
    const name = [botNames[seat], ...botNames].find((candidate) => !taken.includes(candidate));
    taken.push(name);
    const [matchId, options] = [table.match.id, withToken(hostTokenAt(table))];
    const player = { kind: PlayerKind.BUILT_IN_BOT, name, strategy };
    // Unlike `SeatBot`, a join cannot push out a friend who has sat down just now.
    if (table.match.seats[seat]?.player) await matches.seatBot({ matchId, seat, name, strategy }, options);
    else await matches.joinMatch({ matchId, seat, player }, options);
  }
}

export function actionsFor(table: Table, seat: number): SeatAction[] {
  if (!isFriendlyAndLive(table.match)) return [];
  return [...playerActions(table, seat), ...(hostTokenAt(table) ? hostActions(table, seat) : [])].filter(
    (action) => action !== false,
  );
}

function playerActions(table: Table, seat: number): (SeatAction | false)[] {
  const t = words();
  const { id: matchId, seats, state } = table.match;
  const [own, place] = [ownSeatAt(table), seats[seat] as Seat];
  const move = () =>
    matches.moveToSeat({ matchId, seat: tabPlayer(matchId)?.seat, toSeat: seat }, withToken(tabToken(matchId)));
  if (own === undefined)
    return [isFree(place) && { label: t.sitHere, isMain: true, run: () => takeSeat(matchId, seat) }];
  // A move is to where a seat will be free at the next deal, which swaps that are waiting may change.
  const mayMove = seats.some((other, index) => (other.nextSeat ?? index) === seat && isFree(other));
  if (own === seat)
    return [mayMove && { label: t.stayHere, run: move }, { label: t.leave, run: () => askToLeave(table) }];
  return [mayMove && { label: t.moveHere, isMain: state === MatchState.WAITING && !hostTokenAt(table), run: move }];
}

function hostActions(table: Table, seat: number): (SeatAction | false)[] {
  const t = words();
  const { match } = table;
  const { player, nextPlayer, isOpen, isHost } = match.seats[seat] as Seat;
  const [where, asHost] = [{ matchId: match.id, seat }, withToken(hostTokenAt(table))];
  const isInPlay = match.state !== MatchState.WAITING;
  const open = () => matches.openSeat(where, asHost);
  const giveToBot = () => seatBots(table, [seat]);
  const confirmed = (label: string, text: string, send: () => Promise<unknown>) => ({
    label,
    run: () => ask({ action: label, text, send }),
  });

  if (!player) return [{ label: t.addBot, isMain: ownSeatAt(table) !== undefined, run: giveToBot }];
  const swaps = SEATS.filter((other) => other !== seat).map((other) => ({
    label: match.seats[other]?.player ? t.swapWith(nameOf(match, other)) : t.moveTo(t.winds[other] ?? ""),
    run: () => matches.swapSeats({ matchId: match.id, first: seat, second: other }, asHost),
  }));
  if (player.kind === PlayerKind.BUILT_IN_BOT && !nextPlayer) {
    if (isOpen) return [{ label: t.keepBot, run: giveToBot }, ...swaps];
    const other = player.strategy === "expert" ? "heuristic" : "expert";
    const switchBot = { label: t.switchBot[other], run: () => seatBots(table, [seat], other) };
    return [{ label: t.openForPerson, run: open }, switchBot, ...swaps];
  }
  const name = nextPlayer ? nextPlayer.name || t.defaultName : nameOf(match, seat);
  const isOther = seat !== ownSeatAt(table);
  return [
    player.kind === PlayerKind.PERSON &&
      !isHost &&
      confirmed(t.makeHost, t.confirmMakeHost(name), () => matches.handOverHost(where, asHost)),
    isOther && confirmed(t.remove, (isInPlay ? t.confirmRemoveInPlay : t.confirmRemove)(name), open),
    isOther && confirmed(t.giveToBot, t.confirmGiveToBot(name), giveToBot),
    ...swaps,
  ];
}
