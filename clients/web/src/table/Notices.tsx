/** What the table says in words about its players. */
import type { Event } from "guandan/v1/events_pb";
import { AbsencePolicy } from "guandan/v1/match_pb";
import { useEffect, useState } from "preact/hooks";
import { describeCause, describeNotice } from "../deal/sentences";
import { words } from "../words";
import type { DealtTable } from "./useTable";

const SHOWN_MS = 7000;
const MOST_SHOWN = 4;

/** What has just happened, such as a player leaving. Older notices are listed under the score sheet. */
export function RecentNotices({ table: { history, seat } }: { table: DealtTable }) {
  const [shownUpTo, setShownUpTo] = useState(history.sequence);
  const recent = history.notices
    .filter(({ event }) => event.sequence > shownUpTo && !isOwnAutoplay(event, seat))
    .slice(-MOST_SHOWN);
  const latest = recent.at(-1)?.event.sequence;
  useEffect(() => {
    if (latest === undefined) return;
    const timer = setTimeout(() => setShownUpTo(latest), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [latest]);
  return (
    <div class="recent-notices" role="log">
      {recent.map((notice) => (
        <p key={notice.event.sequence}>{describeNotice(notice)} </p>
      ))}
    </div>
  );
}

/** The player's own autoplay is shown beside the hand for as long as it lasts. */
function isOwnAutoplay({ body }: Event, seat: number | undefined) {
  return body.case === "autoplayChanged" && body.value.seat === seat;
}

/** Tells the player why autoplay was imposed or, before that, what the next timeout will bring. */
export function AbsenceNotice({ table: { history, seat } }: { table: DealtTable }) {
  const t = words();
  const own = seat === undefined ? undefined : history.seats[seat];
  const clock = history.settings?.clock;
  if (!own || !clock || history.outcome || own.autoplay === "chosen") return null;
  const isLastChance = clock.moveMs + clock.bankMs > 0 && own.forcedMoves.length + 1 >= clock.maxTimeouts;
  if (!own.autoplay && !isLastChance) return null;
  return (
    <p class="absence-notice" role="status">
      {own.autoplay
        ? t.ownAutoplayImposed(describeCause(own.autoplay))
        : t.ownLastChance[clock.absencePolicy === AbsencePolicy.FORFEIT ? "forfeit" : "autoplay"]}
    </p>
  );
}
