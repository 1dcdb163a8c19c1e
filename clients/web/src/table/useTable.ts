import type { Match } from "guandan/v1/match_pb";
import type { View } from "guandan/v1/view_pb";
import { useEffect, useState } from "preact/hooks";
import { matches, withToken } from "../api/clients";
import { type Connection, follow } from "../api/follow";
import { ticketFor, viewerToken } from "../api/tickets";
import { advance, type Deal } from "../deal/deal";

export interface Table {
  match: Match;
  /** The seat that this page plays. */
  seat?: number;
  view?: View;
  deal?: Deal;
  /** The last deal that this page saw end. */
  endedDeal?: Deal;
  /** The number of the seat's open turn, or 0. */
  turn: number;
  sequence: number;
  /** How often the server has lost events of the match, after which it uses turn numbers again. */
  startsOver: number;
  /** When the clocks in `match` were read, by `performance.now()`. */
  receivedAt: number;
}

export type DealtTable = Table & { view: View; deal: Deal };

/** Follows a match on the page's one stream. */
export function useTable(matchId: string, seat: number | undefined) {
  const [table, setTable] = useState<Table>();
  const [connection, setConnection] = useState<Connection>({ state: "connecting" });

  useEffect(() => {
    const token = seat === undefined ? viewerToken(matchId) : ticketFor(matchId).seats[seat];
    let resumeFrom: { afterSequence?: number; afterTimeMs?: bigint } = {};
    let startsOver = 0;
    let deal: Deal | undefined;
    let endedDeal: Deal | undefined;
    return follow({
      open: (signal) => matches.watchMatch({ matchId, seat, ...resumeFrom }, withToken(token, signal)),
      onConnection: setConnection,
      onMessage({ events, snapshot, startOver }) {
        if (startOver) {
          resumeFrom = {};
          deal = endedDeal = undefined;
          startsOver++;
          setTable(undefined);
        }
        for (const event of events) {
          resumeFrom = { afterSequence: event.sequence, afterTimeMs: event.timeMs };
          deal = advance(deal, event);
          if (event.body.case === "dealEnded") endedDeal = deal;
        }
        if (!snapshot?.match) return;
        const { match, view, turn, sequence } = snapshot;
        setTable({ match, seat, view, deal, endedDeal, turn, sequence, startsOver, receivedAt: performance.now() });
      },
    });
  }, [matchId, seat]);

  return { table, connection };
}
