/** What a match's events have shown so far: its deals, who sat where, and what else happened at the table. */
import { ActionSource, type Event } from "guandan/v1/events_pb";
import type { MatchSettings, Outcome, Player } from "guandan/v1/match_pb";
import { applyEvent, type Deal, type EndedDeal } from "./deal";
import { SEATS } from "./seats";

/** Why the server took a seat over, or why the seat forfeited. */
export interface Cause {
  kind: "timeouts" | "tries" | "crashes" | "forcedMoves" | "absent" | "left" | "removed" | "withdrawn";
  count: number;
}

interface SeatHistory {
  /** A player who has left stays here until another sits down, so that a forfeit can name them. */
  player?: Player;
  departure?: "left" | "removed";
  /** Who takes the seat at the next deal. */
  nextPlayer?: Player;
  /** The weakest moves that count towards `Clock.max_timeouts`. */
  forcedMoves: ActionSource[];
  autoplay?: Cause | "chosen";
}

/** An event that is told in words, with the state that it found. */
export interface Notice {
  event: Event;
  before: History;
}

export interface History {
  sequence: number;
  settings?: MatchSettings;
  seats: SeatHistory[];
  /** By seat. Like the rest of a seat's tally, they stay when its player changes. */
  crashes: number[];
  /** For each seat, where its player sits from the next deal. */
  nextSeats: number[];
  deal?: Deal;
  endedDeals: EndedDeal[];
  notices: Notice[];
  outcome?: Outcome;
  /** The state before the current deal, which is where a stream starts over from. */
  beforeDeal?: History;
}

const EMPTY_SEAT: SeatHistory = { forcedMoves: [] };

export const EMPTY_HISTORY: History = {
  sequence: 0,
  seats: SEATS.map(() => EMPTY_SEAT),
  crashes: SEATS.map(() => 0),
  nextSeats: SEATS,
  endedDeals: [],
  notices: [],
};

const FORCED_MOVES: Partial<Record<ActionSource, Cause["kind"]>> = {
  [ActionSource.TIMEOUT]: "timeouts",
  [ActionSource.TOO_MANY_TRIES]: "tries",
  [ActionSource.FAULT]: "crashes",
};

/** An event whose sequence number has been seen already replaces all that was known from its deal on. */
export function record(history: History, event: Event): History {
  let before = history;
  while (before.sequence >= event.sequence && before !== EMPTY_HISTORY) before = before.beforeDeal ?? EMPTY_HISTORY;
  const after = { ...before, ...changesBy(event, before), sequence: event.sequence };
  const deal = applyEvent(before.deal, event, { seats: after.seats });
  return {
    ...after,
    deal,
    endedDeals:
      deal?.end && deal !== before.deal ? [...before.endedDeals, { ...deal, end: deal.end }] : before.endedDeals,
    notices: isNotice(event, before) ? [...before.notices, { event, before }] : before.notices,
  };
}

function changesBy({ body, decision }: Event, history: History): Partial<History> {
  const { seats, nextSeats } = history;
  const change = (seat: number, changes: (old: SeatHistory) => Partial<SeatHistory>) => ({
    seats: seats.map((old, index) => (index === seat ? { ...old, ...changes(old) } : old)),
  });
  switch (body.case) {
    case "matchCreated":
      return { settings: body.value.settings };
    case "matchEnded":
      return { outcome: body.value.outcome };
    case "dealStarted":
      return { beforeDeal: history, nextSeats: SEATS };
    case "played":
    case "cardChosen":
      if (!decision || !FORCED_MOVES[decision.source]) return {};
      return change(body.value.seat, (old) => ({ forcedMoves: [...old.forcedMoves, decision.source] }));
    case "faultReported":
      return { crashes: history.crashes.map((count, seat) => count + Number(seat === body.value.seat)) };
    case "autoplayChanged": {
      const { seat, autoplay, imposed } = body.value;
      return change(seat, (old) => ({
        autoplay: imposed ? causeOf(history, seat) : autoplay ? "chosen" : undefined,
        forcedMoves: typeof old.autoplay === "object" ? [] : old.forcedMoves,
      }));
    }
    case "seatTaken":
      return change(body.value.seat, () => ({
        player: body.value.player,
        departure: undefined,
        autoplay: undefined,
        forcedMoves: [],
      }));
    case "seatLeft":
      return change(body.value.seat, () => ({ departure: body.value.wasRemoved ? "removed" : "left" }));
    case "seatReserved":
      return change(body.value.seat, () => ({ nextPlayer: body.value.player }));
    case "seatsSwapped": {
      const { first, second, fromNextDeal } = body.value;
      return fromNextDeal ? { nextSeats: swap(nextSeats, first, second) } : { seats: swap(seats, first, second) };
    }
    default:
      return {};
  }
}

function swap<T>(items: T[], first: number, second: number): T[] {
  return items.map((item, index) => items[index === first ? second : index === second ? first : index] ?? item);
}

/** The waiting room shows the seats themselves, so changes to them are told only once play has begun. */
function isNotice({ body }: Event, { deal }: History): boolean {
  switch (body.case) {
    case "autoplayChanged":
    case "faultReported":
    case "resignationChanged":
      return true;
    case "seatLeft":
    case "seatTaken":
    case "seatOpened":
    case "seatReserved":
    case "seatsSwapped":
      return deal !== undefined;
    case "hostChanged":
      return deal !== undefined && body.value.seat !== undefined;
    default:
      return false;
  }
}

/** Why the absence policy, or a tournament, has just acted against a seat. */
export function causeOf(history: History, seat: number): Cause {
  const { seats, settings, deal } = history;
  const { departure, forcedMoves } = seats[seat] ?? EMPTY_SEAT;
  const crashes = history.crashes[seat] ?? 0;
  const limit = settings?.clock?.maxTimeouts ?? Infinity;
  if (departure) return { kind: departure, count: 0 };
  if (forcedMoves.length >= limit) {
    const [kind = "forcedMoves", ...others] = new Set(forcedMoves.map((source) => FORCED_MOVES[source]));
    return { kind: others.length ? "forcedMoves" : kind, count: forcedMoves.length };
  }
  if (crashes >= limit) return { kind: "crashes", count: crashes };
  return { kind: deal ? "withdrawn" : "absent", count: 0 };
}
