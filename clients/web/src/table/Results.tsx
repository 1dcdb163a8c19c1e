import { ActionSource } from "guandan/v1/events_pb";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { lastMoveOf } from "../deal/deal";
import { DealSummary, dealTitle, MatchSummary, ScoreButton, ScoreSheet } from "../deal/results";
import { isOver, SEATS } from "../deal/seats";
import { describeWinner } from "../deal/sentences";
import { linkTo } from "../route";
import { tabStorage } from "../storage";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { words } from "../words";
import { RematchButton } from "./rematch";
import type { DealtTable } from "./useTable";

const AUTO_CLOSE_MS = 8000;

/** The levels in the top bar, and the dialog that they open: the score so far, or the result of the match. */
export function Results({ table }: { table: DealtTable }) {
  const t = words();
  const { match, history, deal, seat } = table;
  const [wantsScore, setWantsScore] = useState(false);
  const [hasClosedResult, setClosedResult] = useState(false);
  const open = () => (isOver(match) ? setClosedResult(false) : setWantsScore(true));
  const lastDeal = history.endedDeals.at(-1);
  return (
    <>
      <ScoreButton deal={deal} viewer={seat} label={isOver(match) ? t.result : undefined} onClick={open} />
      {isOver(match) && !hasClosedResult && <MatchResult table={table} onClose={() => setClosedResult(true)} />}
      {!isOver(match) && wantsScore && (
        <Dialog
          title={lastDeal ? dealTitle(lastDeal, history, seat) : t.scoreSheet}
          onClose={() => setWantsScore(false)}
        >
          {lastDeal ? <DealSummary deal={lastDeal} history={history} viewer={seat} /> : <p>{t.noResultYet}</p>}
          <ScoreSheet history={history} viewer={seat} />
        </Dialog>
      )}
    </>
  );
}

/** The result of the deal that has just ended. It stays over a reload until it is closed or play has moved on. */
export function DealResult({ table }: { table: DealtTable }) {
  const t = words();
  const { match, history, seat } = table;
  const deal = history.endedDeals.at(-1);
  const number = deal?.start.number ?? 0;
  const key = `closedResult.${match.id}`;
  const [closed, setClosed] = useState(() => (isUnderWay(table) ? number : tabStorage.read<number>(key)));
  const close = () => setClosed(number);
  useLayoutEffect(() => tabStorage.write(key, closed ?? null), [key, closed]);

  // The next deal has already begun, so the result may be in the way only if play waits for this player with no clock.
  const { clock, durationMs } = match.settings ?? {};
  const playWaits =
    seat !== undefined && !match.seats[seat]?.autoplay && !clock?.moveMs && !clock?.bankMs && !durationMs;
  useEffect(() => {
    if (playWaits) return;
    const timer = setTimeout(() => setClosed(number), AUTO_CLOSE_MS);
    return () => clearTimeout(timer);
  }, [number, playWaits]);

  if (!deal || closed === number || isOver(match) || hasActed(table)) return null;
  const title = dealTitle(deal, history, seat);
  const summary = <DealSummary deal={deal} history={history} viewer={seat} />;
  if (playWaits) {
    return (
      <Dialog title={title} onClose={close}>
        {summary}
        <div class="buttons result-buttons">
          <Button class="primary" autofocus onClick={close}>
            {t.proceed}
          </Button>
        </div>
      </Dialog>
    );
  }
  return (
    <section class="result-panel" aria-label={t.result}>
      <header>
        <h2>{title}</h2>
        <Button class="quiet" aria-label={t.close} onClick={close}>
          ✕
        </Button>
      </header>
      {summary}
    </section>
  );
}

/** Whether the player has chosen an action in the current deal, and so is done with the last. */
function hasActed({ deal, seat }: DealtTable): boolean {
  if (seat === undefined) return false;
  const actions = [deal.choices[seat], ...deal.moves.filter((move) => move.seat === seat)];
  return actions.some((action) => action?.source === ActionSource.PLAYER);
}

/** Whether the viewer has moved in the current deal or, for a spectator, whether everyone has. */
function isUnderWay({ deal, seat }: DealtTable): boolean {
  return (seat === undefined ? SEATS : [seat]).every((mover) => lastMoveOf(mover, deal.moves));
}

function MatchResult({ table, onClose }: { table: DealtTable; onClose(): void }) {
  const t = words();
  const { match, history, seat } = table;
  return (
    <Dialog title={describeWinner(history, seat)} onClose={onClose}>
      <MatchSummary history={history} viewer={seat} />
      <ScoreSheet history={history} viewer={seat} />
      <div class="buttons result-buttons">
        <a class="button" href="#/">
          {t.lobby}
        </a>
        <a class="button" href={linkTo("replay", match.id)}>
          {t.replay}
        </a>
        <RematchButton table={table} />
      </div>
    </Dialog>
  );
}
