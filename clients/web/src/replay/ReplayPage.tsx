import "./replay.css";
import { useSignal } from "@preact/signals";
import type { Match } from "guandan/v1/match_pb";
import { useState } from "preact/hooks";
import { useRequest } from "../api/calls";
import { eventOf } from "../api/eventTokens";
import { tabPlayer } from "../api/tokens";
import { Fan } from "../cards/CardFace";
import { AutoplayBadge, LastMove, Nameplate, SourceBadge, TributeSummary } from "../deal/components";
import type { History } from "../deal/history";
import { MatchSummary, ScoreButton, ScoreSheet } from "../deal/results";
import { isOver, nameOf, SEATS, screenSideOf } from "../deal/seats";
import { describeDeal, describeEnd, describeNotice, describeWinner } from "../deal/sentences";
import { linkTo } from "../route";
import { RematchLink } from "../table/rematch";
import { Dialog } from "../ui/overlays";
import { LoadingOrError, MatchRefusal, Notice, TopBar } from "../ui/Page";
import { describe, words } from "../words";
import { ReplayControls } from "./ReplayControls";
import { ReviewPanel } from "./ReviewPanel";
import { handOf, loadReplay, loadReview, type Step, stepsOfDeal } from "./steps";

export function ReplayPage({ matchId, query }: { matchId: string; query: URLSearchParams }) {
  const t = words();
  const { value: replay, refusal } = useRequest(matchId, (signal) => loadReplay(matchId, query, signal));
  const [position, setPosition] = useState(Number(query.get("at")));
  const [showsResult, setShowsResult] = useState(false);
  const wantsToRun = useSignal(false);
  const showsReview = useSignal(query.has("review"));
  if (refusal !== undefined) return <MatchRefusal matchId={matchId} reason={refusal} />;
  if (!replay?.match) return <LoadingOrError />;
  const { match, steps } = replay;
  const step = steps.findLast(({ event }) => event.sequence <= position) ?? steps[0];
  if (!step) return <Notice text={`${t.noDeals} ${describeEnd(replay.history)}`} />;
  const { deal, event, history } = step;
  const playedIn = eventOf(query);
  const showResult = () => setShowsResult(true);
  function stopAt(target: Step | undefined) {
    wantsToRun.value = false;
    if (target) setPosition(target.event.sequence);
  }

  return (
    <div class="room replay">
      <TopBar>
        <ScoreButton deal={deal} onClick={showResult} />
        {playedIn.ladder ? (
          <a class="event-link" href={linkTo("ladder", playedIn.ladder)}>
            {t.ladder.untitled}
          </a>
        ) : (
          match.tournamentId && (
            <a class="event-link" href={linkTo("tournament", match.tournamentId)}>
              {t.tournament}
            </a>
          )
        )}
        {!match.tournamentId && isOver(match) && tabPlayer(matchId) && <RematchLink matchId={matchId} />}
      </TopBar>
      <main>
        {SEATS.map((seat) => (
          <section key={seat} class="replay-seat" data-side={screenSideOf(seat)} aria-label={nameOf(history, seat)}>
            <Nameplate
              seating={history}
              deal={deal}
              seat={seat}
              isActing={event.body.case === "played" && event.body.value.seat === seat}
            >
              <AutoplayBadge history={history} seat={seat} />
            </Nameplate>
            <div class="replay-move">
              <LastMove deal={deal} seat={seat} />
            </div>
            <div class="replay-hand">
              <Fan cards={handOf(seat, deal).toReversed()} level={deal.start.level} />
            </div>
          </section>
        ))}
        <div class="commentary" role="status">
          <Commentary match={match} step={step} />
          {step.notices.length > 0 && <p>{step.notices.map(describeNotice).join(" ")}</p>}
        </div>
      </main>
      {showsReview.value && (
        <ReviewPanel
          steps={stepsOfDeal(steps, step)}
          step={step}
          isRevealed={Boolean(match.secret)}
          load={(dealNumber, signal) => loadReview(matchId, query, dealNumber, signal)}
          onSeek={stopAt}
        />
      )}
      <ReplayControls
        match={match}
        playedIn={playedIn}
        steps={steps}
        step={step}
        wantsToRun={wantsToRun}
        showsReview={showsReview}
        onSeek={setPosition}
        onShowResult={showResult}
      />
      {showsResult && <ReplayResult history={replay.history} onClose={() => setShowsResult(false)} />}
    </div>
  );
}

function Commentary({ match, step: { event, deal, history } }: { match: Match; step: Step }) {
  const t = words();
  const { body } = event;
  switch (body.case) {
    case "dealStarted":
      return <p>{match.secret ? t.dealt : t.handsHidden}</p>;
    case "played":
      return (
        <p>
          {nameOf(history, body.value.seat)} · {body.value.action && describe(body.value.action)}{" "}
          <SourceBadge source={event.decision?.source} />
        </p>
      );
    case "dealEnded": {
      const { changes, reasons } = describeDeal({ ...deal, end: body.value }, history);
      return (
        <p>
          <b>{changes.join(" · ")}</b> {reasons.join(" ")}
        </p>
      );
    }
    case "matchEnded":
      return (
        <p>
          <b>{describeWinner(history)}</b> · {describeEnd(history)}
        </p>
      );
    case "tributeDue":
    case "antiTribute":
    case "cardChosen":
    case "tributePaid":
    case "cardsReturned":
      return <TributeSummary deal={deal} />;
    default:
      return null;
  }
}

function ReplayResult({ history, onClose }: { history: History; onClose(): void }) {
  const t = words();
  return (
    <Dialog title={history.outcome ? describeWinner(history) : t.scoreSheet} onClose={onClose}>
      {history.outcome ? <MatchSummary history={history} /> : history.endedDeals.length === 0 && <p>{t.noResultYet}</p>}
      <ScoreSheet history={history} isOpen />
    </Dialog>
  );
}
