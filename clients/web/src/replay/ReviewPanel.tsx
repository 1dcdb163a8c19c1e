/** What the built-in expert thinks of the deal that a replay shows. */
import "./review.css";
import { useSignal } from "@preact/signals";
import { type Action, ActionKind, type Rank } from "guandan/v1/cards_pb";
import type { ReviewDealResponse, ReviewedMove } from "guandan/v1/match_service_pb";
import { useRequest } from "../api/calls";
import { Fan } from "../cards/CardFace";
import { SourceBadge } from "../deal/components";
import { nameOf, SEATS, teamOf } from "../deal/seats";
import { Button, Select } from "../ui/controls";
import { describe, explain, fixed, words } from "../words";
import { SwingPlot } from "./SwingPlot";
import type { Step } from "./steps";

/** More marks would hide the line. */
const MARKED_MISTAKES = 5;

interface Props {
  /** Those of the deal that is shown. */
  steps: Step[];
  step: Step;
  isRevealed: boolean;
  load(dealNumber: number, signal: AbortSignal): Promise<ReviewDealResponse>;
  onSeek(step: Step | undefined): void;
}

export function ReviewPanel({ steps, step, isRevealed, load, onSeek }: Props) {
  const t = words();
  const { number, level } = step.deal.start;
  const hasEnded = steps.some(({ deal }) => deal.end);
  const obstacle = isRevealed ? !hasEnded && t.review.unfinished : t.review.notYet;
  const request = useRequest(obstacle ? undefined : String(number), (signal) => load(number, signal));
  const chosenSeat = useSignal<number | undefined>(undefined);
  const { value: review, refusal } = request.isCurrent ? request : {};

  if (!review) {
    const waiting = refusal === undefined ? t.review.working : explain(refusal);
    return (
      <aside class="review" aria-label={t.review.title}>
        <p class="muted" role="status">
          {obstacle || waiting}
        </p>
      </aside>
    );
  }

  // The last tribute or return to be chosen has no step of its own, and is shown in the next.
  const moves = review.moves.map((move) => ({
    move,
    at: steps.find(({ event }) => event.sequence >= move.sequence) ?? step,
  }));
  const movesMade = moves.filter(({ at }) => at.event.sequence <= step.event.sequence).length;
  const current = moves.find(({ at }) => at === step);
  const mistakes = review.mistakes.filter((index) => [undefined, moves[index]?.move.seat].includes(chosenSeat.value));

  return (
    <aside class="review" aria-label={t.review.title}>
      <SwingPlot
        review={review}
        mistakes={mistakes.slice(0, MARKED_MISTAKES)}
        movesMade={movesMade}
        onSeek={(made) => onSeek(moves[made - 1]?.at ?? steps[0])}
      />
      <div class="verdict" role="status">
        {current ? (
          <Verdict {...current} number={movesMade} isMistake={review.mistakes.includes(movesMade - 1)} />
        ) : (
          <p class="muted">{t.review.help}</p>
        )}
      </div>
      <div class="mistakes">
        <header>
          <h2>{t.review.mistakes}</h2>
          <Select
            label={t.review.whose}
            value={chosenSeat}
            options={[undefined, ...SEATS]}
            name={(seat) => (seat === undefined ? t.review.everyone : nameOf(step.history, seat))}
          />
        </header>
        {mistakes.length === 0 && <p class="muted">{t.review.noMistakes}</p>}
        <ol aria-label={t.review.mistakes}>
          {mistakes.map((index) => {
            const { move, at } = moves[index] as (typeof moves)[number];
            return (
              <li key={index}>
                <Button aria-current={at === step} onClick={() => onSeek(at)}>
                  <b class="cost" title={t.review.cost(fixed(move.cost, 2))}>
                    {fixed(-move.cost, 2)}
                  </b>
                  <Mover move={move} at={at} number={index + 1} />
                  <span class="choices">
                    <Choice action={move.action} level={level} />
                    <span class="choice">
                      <span class="muted">{t.review.expert}</span>
                      <Choice action={move.best} level={level} />
                    </span>
                  </span>
                </Button>
              </li>
            );
          })}
        </ol>
      </div>
    </aside>
  );
}

interface MoveProps {
  move: ReviewedMove;
  at: Step;
  number: number;
}

function Mover({ move: { seat, source }, at, number }: MoveProps) {
  return (
    <span class="mover">
      <b class="name" data-team={teamOf(seat)}>
        {nameOf(at.history, seat)}
      </b>
      <span class="muted">{words().review.move(number)}</span>
      <SourceBadge source={source} />
    </span>
  );
}

function Verdict({ isMistake, ...props }: MoveProps & { isMistake: boolean }) {
  const t = words().review;
  const { action, best, cost, isForced } = props.move;
  const differs = !isForced && best && playOf(best) !== playOf(action);
  return (
    <>
      <div class="verdict-heading">
        <Mover {...props} />
        {differs && <b class={isMistake ? "badge red" : "badge"}>{t.cost(fixed(cost, 2))}</b>}
      </div>
      {differs ? (
        <p class="choice">
          {t.expert} <b>{describe(best)}</b> <Fan cards={best.cards} level={props.at.deal.start.level} />
        </p>
      ) : (
        <p class="muted">{isForced ? t.forced : t.agrees}</p>
      )}
    </>
  );
}

function Choice({ action, level }: { action?: Action; level: Rank }) {
  if (!action) return null;
  return action.kind === ActionKind.PASS ? <b>{describe(action)}</b> : <Fan cards={action.cards} level={level} />;
}

/** Equal for actions that differ only in the order of their cards or in their report. */
function playOf(action: Action | undefined): string {
  return String([action?.kind, action?.rank, action?.cards.toSorted()]);
}
