import type { MessageInitShape } from "@bufbuild/protobuf";
import type { ActionSchema, Card } from "guandan/v1/cards_pb";
import type { Event } from "guandan/v1/events_pb";
import type { Match } from "guandan/v1/match_pb";
import type { View } from "guandan/v1/view_pb";
import { useEffect, useState } from "preact/hooks";
import { matches, server, withToken } from "../api/calls";
import { type Connection, follow, tabIdentity } from "../api/follow";
import { tabPlayer, tabToken } from "../api/tokens";
import type { Deal } from "../deal/deal";
import { EMPTY_HISTORY, type History, record } from "../deal/history";

/** Enough for several deals. */
const MOST_EVENTS = 1000;

export interface Table {
  match: Match;
  /** Where this page's player sits now. Undefined for a spectator, and for a player who has left. */
  seat?: number;
  /** The seat that the player takes at the next deal. */
  reservedSeat?: number;
  /** Whether this page's token has the host's rights. */
  isHost: boolean;
  /** The latest events that this page has seen, oldest first. */
  events: Event[];
  view?: View;
  deal?: Deal;
  /** Read from the start of the log, which the results and the count of timeouts need. */
  history: History;
  /** The number of the seat's open turn, or 0. */
  turn: number;
  sequence: number;
  /** How often the stream has said `startOver`. Turn numbers repeat after that, so state kept by turn must be reset. */
  startOverCount: number;
  /** When the clocks in `match` were read, by `performance.now()`. */
  receivedAt: number;
}

export type DealtTable = Table & { view: View; deal: Deal };

/** Follows a match through `WatchMatch`, as a seat or as a spectator. */
export function useTable(matchId: string) {
  const [table, setTable] = useState<Table>();
  const [connection, setConnection] = useState<Connection>({ state: "connecting" });

  useEffect(() => {
    const [token, seat] = [tabToken(matchId), tabPlayer(matchId)?.seat];
    let startOverCount = 0;
    let history = EMPTY_HISTORY;
    let seen: Event[] = [];
    return follow({
      watch: (options) =>
        server.withToken(token).watchMatch({ matchId, seat, afterSequence: 0, ...tabIdentity(matchId) }, options),
      onConnection: setConnection,
      onMessage({ events, snapshot, startOver }) {
        if (startOver) {
          seen = [];
          startOverCount++;
          setTable(undefined);
        }
        for (const event of events) history = record(history, event);
        if (events.length) seen = [...seen, ...events].slice(-MOST_EVENTS);
        if (!snapshot?.match) return;
        const { match, view, turn, sequence, reservedSeat, isHost } = snapshot;
        setTable({
          match,
          seat: snapshot.seat,
          reservedSeat,
          isHost,
          events: seen,
          view,
          deal: history.deal,
          history,
          turn,
          sequence,
          startOverCount,
          receivedAt: performance.now(),
        });
      },
    });
  }, [matchId]);

  return { table, connection };
}

export type Choice = MessageInitShape<typeof ActionSchema>;
export type SeatCalls = ReturnType<typeof seatCalls>;

/** What one seat can ask of the server. */
export function seatCalls(matchId: string, seat: number) {
  const where = { matchId, seat };
  const options = (signal?: AbortSignal) => withToken(tabToken(matchId), signal);
  return {
    ...where,
    act: (turn: number, value: Choice, signal: AbortSignal) =>
      matches.act({ ...where, turn, choice: { case: "action", value } }, options(signal)),
    check: (action: Choice, signal?: AbortSignal) => matches.checkAction({ ...where, action }, options(signal)),
    arrange: (groupedCards: Card[], signal: AbortSignal) =>
      matches.arrangeHand({ ...where, groupedCards }, options(signal)),
    legalActions: async (signal: AbortSignal) => (await matches.getMatch(where, options(signal))).legalActions,
    hints: async (groupedCards: Card[], signal: AbortSignal) =>
      (await matches.getHint({ ...where, groupedCards }, options(signal))).actions,
    setAutoplay: (autoplay: boolean, signal: AbortSignal) =>
      matches.setAutoplay({ ...where, autoplay }, options(signal)),
  };
}
