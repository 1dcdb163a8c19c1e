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
import type { Seating } from "./seats";

export interface Move extends Played {
  sequence: number;
  source: ActionSource;
}

/** A tribute or a return that has been chosen. */
export interface CardChoice {
  source: ActionSource;
  /** Who sat where at that moment. */
  seating: Seating;
}

export interface Deal {
  start: DealStarted;
  /** Who plays each hand. A hand that has been played out keeps its player, even one who has left since. */
  seating: Seating;
  /** Every play and pass. */
  moves: Move[];
  /** The moves on the table. Those of a trick that has ended stay until the next lead. */
  trick: Move[];
  trickEnd?: TrickEnded;
  /** The seats that are out, first place first. */
  order: number[];
  payers: number[];
  antiTribute: boolean;
  /** By seat. A seat pays or returns, but never both. */
  choices: Record<number, CardChoice>;
  tributes: Transfer[];
  returns: Transfer[];
  end?: DealEnded;
}

export type EndedDeal = Deal & { end: DealEnded };

/** `seating` is who sits where after the event. */
export function applyEvent(deal: Deal | undefined, event: Event, seating: Seating): Deal | undefined {
  const { body, sequence, decision } = event;
  if (body.case === "dealStarted") {
    const tribute = { payers: [], antiTribute: false, choices: {}, tributes: [], returns: [] };
    return { start: body.value, seating, moves: [], trick: [], order: [], ...tribute };
  }
  if (!deal || deal.end) return deal;
  const source = decision?.source ?? ActionSource.PLAYER;
  switch (body.case) {
    case "played": {
      const move = { ...body.value, sequence, source };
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
    case "cardChosen":
      return { ...deal, choices: { ...deal.choices, [body.value.seat]: { source, seating } } };
    case "tributePaid":
      return { ...deal, tributes: body.value.transfers };
    case "cardsReturned":
      return { ...deal, returns: body.value.transfers };
    case "dealEnded":
      return { ...deal, end: body.value };
    case "seatTaken": {
      const { seat, player } = body.value;
      return deal.order.includes(seat)
        ? deal
        : { ...deal, seating: { seats: deal.seating.seats.with(seat, { player }) } };
    }
    default:
      return deal;
  }
}

/** The seats that have yet to choose their tribute or their return. */
export function awaitedGivers({ payers, antiTribute, tributes, choices }: Deal): number[] {
  const givers = tributes.length ? tributes.map(({ receiver }) => receiver) : payers;
  return antiTribute ? [] : givers.filter((seat) => !choices[seat]);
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
