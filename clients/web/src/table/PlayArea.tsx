import { MatchState } from "guandan/v1/match_pb";
import { Fragment } from "preact";
import { AutoplayBadge, LastMove, Nameplate, TributeSummary } from "../deal/components";
import { lastMoveOf } from "../deal/deal";
import { isOver, SEATS, screenSideOf } from "../deal/seats";
import { useTicks } from "../ui/hooks";
import { words } from "../words";
import { SpeechBubble } from "./messages";
import { AbsenceNotice, RecentNotices } from "./Notices";
import { DealResult } from "./Results";
import { SeatBadges } from "./Seats";
import type { DealtTable } from "./useTable";

/** The other three players, and everyone's last move. */
export function PlayArea({ table }: { table: DealtTable }) {
  const { deal, view, seat: bottom = 0 } = table;
  // The tribute is shown where the bottom seat's move goes, which is empty until that seat first moves.
  const showsTribute = deal.payers.length > 0 && !lastMoveOf(bottom, deal.moves);
  return (
    <>
      <div class="felt">
        {SEATS.map((seat) => (
          <Fragment key={seat}>
            {seat !== bottom && (
              <div class="player" data-side={screenSideOf(seat, bottom)}>
                <LiveNameplate table={table} seat={seat} />
              </div>
            )}
            <div class="spot" data-side={screenSideOf(seat, bottom)} aria-live="polite">
              {seat === bottom && showsTribute ? (
                <TributeSummary deal={deal} />
              ) : (
                (deal.trickEnd || !view.seatsToAct.includes(seat)) && <LastMove deal={deal} seat={seat} />
              )}
            </div>
          </Fragment>
        ))}
        <DealResult table={table} />
      </div>
      <AbsenceNotice table={table} />
      <RecentNotices table={table} />
    </>
  );
}

export function LiveNameplate({ table, seat }: { table: DealtTable; seat: number }) {
  const { match, deal, view, history, receivedAt } = table;
  const t = words();
  const { away, autoplay, timeLeftMs, bankMs = 0 } = match.seats[seat] ?? {};
  return (
    <Nameplate
      seating={history}
      deal={deal}
      seat={seat}
      isActing={match.state === MatchState.PLAYING && view.seatsToAct.includes(seat)}
      clock={timeLeftMs !== undefined && <Countdown deadline={receivedAt + timeLeftMs} bankMs={bankMs} />}
    >
      {view.barred.includes(seat) && <span class="badge red">{t.barred}</span>}
      {!isOver(match) && <AutoplayBadge history={history} seat={seat} />}
      {!isOver(match) && away && !autoplay && <span class="badge">{t.away}</span>}
      <SeatBadges match={match} seat={seat} />
      <SpeechBubble matchId={match.id} seat={seat} />
    </Nameplate>
  );
}

const URGENT_MS = 5000;

/** The seconds left for the move, with the time bank under them. Once they run out, it counts down the bank. */
function Countdown({ deadline, bankMs }: { deadline: number; bankMs: number }) {
  useTicks(250);
  const leftMs = Math.max(0, deadline - performance.now());
  const reserveMs = leftMs > bankMs ? bankMs : 0;
  return (
    <span class="countdown" role="timer" data-urgent={leftMs <= URGENT_MS}>
      <b>{Math.ceil((leftMs - reserveMs) / 1000)}</b>
      {reserveMs > 0 && <small>+{Math.ceil(reserveMs / 1000)}</small>}
    </span>
  );
}
