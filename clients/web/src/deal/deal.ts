/** What a deal's events have shown so far. It only records what the server reported, and applies no rules. */
import type { Card } from "guandan/v1/cards_pb";
import {
  ActionSource,
  type DealEnded,
  type DealStarted,
  type Event,
  type Played,
  type Transfer,
  type TrickEnded,
} from "guandan/v1/events_pb";

export interface Move extends Played {
  sequence: number;
  timedOut: boolean;
}

export interface Deal {
  start: DealStarted;
  /** Every play and pass. */
  moves: Move[];
  /** The moves on the table. Those of a trick that has ended stay until the next lead. */
  trick: Move[];
  trickEnd?: TrickEnded;
  /** The seats that are out, first place first. */
  order: number[];
  payers: number[];
  antiTribute: boolean;
  tributes: Transfer[];
  returns: Transfer[];
  end?: DealEnded;
}

export function applyEvent(deal: Deal | undefined, { body, sequence, decision }: Event): Deal | undefined {
  if (body.case === "dealStarted") {
    const start = body.value;
    return { start, moves: [], trick: [], order: [], payers: [], antiTribute: false, tributes: [], returns: [] };
  }
  if (!deal) return undefined;
  switch (body.case) {
    case "played": {
      const move = { ...body.value, sequence, timedOut: decision?.source === ActionSource.TIMEOUT };
      const trick = deal.trickEnd ? [move] : [...deal.trick, move];
      return { ...deal, moves: [...deal.moves, move], trick, trickEnd: undefined };
    }
    case "trickEnded":
      return { ...deal, trickEnd: body.value };
    case "wentOut":
      return { ...deal, order: [...deal.order, body.value.seat] };
    case "tributeDue":
    case "antiTribute":
      return { ...deal, payers: body.value.payers, antiTribute: body.case === "antiTribute" };
    case "tributePaid":
      return { ...deal, tributes: body.value.transfers };
    case "cardsReturned":
      return { ...deal, returns: body.value.transfers };
    case "dealEnded":
      return { ...deal, end: body.value };
    default:
      return deal;
  }
}

export function cardsIn(moves: Move[]): Card[] {
  return moves.flatMap((move) => move.action?.cards ?? []);
}

export function lastMoveOf(seat: number, moves: Move[]): Move | undefined {
  return moves.findLast((move) => move.seat === seat);
}

export function lastPlayIn(moves: Move[]): Move | undefined {
  return moves.findLast((move) => move.action?.cards.length);
}

export function cardCountOf(seat: number, { start, moves, tributes, returns }: Deal): number {
  const transfers = [...tributes, ...returns];
  const gained = transfers.reduce(
    (sum, { giver, receiver }) => sum + Number(receiver === seat) - Number(giver === seat),
    0,
  );
  return lastMoveOf(seat, moves)?.cardsLeft ?? (start.cardCounts[seat] ?? 0) + gained;
}
