import type { ReviewDealResponse } from "guandan/v1/match_service_pb";
import { teamName } from "../deal/seats";
import { fixed, signed, words } from "../words";

const MOST_LEVELS = 3;
const TICKS = [3, 2, 1, 0, -1, -2, -3];

interface Props {
  review: ReviewDealResponse;
  /** The indexes of the moves to mark. */
  mistakes: number[];
  movesMade: number;
  onSeek(movesMade: number): void;
}

/** What team 0 can expect after each move. An invisible slider lies over it, for the pointer, fingers and keys. */
export function SwingPlot({ review: { moves, result }, mistakes, movesMade, onSeek }: Props) {
  const t = words();
  const swing = [...moves.map((move) => move.swing), result];
  const x = (made: number) => (made / moves.length) * 100;
  const y = (levels = 0) => 50 - (levels / MOST_LEVELS) * 50;
  const line = swing.map((levels, made) => `${x(made)},${y(levels)}`).join(" ");
  const area = (limit: (levels: number, zero: number) => number) =>
    `0,50 ${swing.map((levels, made) => `${x(made)},${y(limit(levels, 0))}`).join(" ")} 100,50`;
  const outlook = describeOutlook(swing[movesMade] ?? 0);

  return (
    <div class="swing">
      <svg aria-hidden="true">
        {TICKS.map((levels) => (
          <g key={levels} class="tick" data-levels={levels}>
            <line x2="100%" y1={`${y(levels)}%`} y2={`${y(levels)}%`} />
            <text x="-6" y={`${y(levels)}%`}>
              {signed(Math.abs(levels))}
            </text>
          </g>
        ))}
        <svg aria-hidden="true" viewBox="0 0 100 100" preserveAspectRatio="none">
          <polygon data-team="0" points={area(Math.max)} />
          <polygon data-team="1" points={area(Math.min)} />
          <polyline points={line} />
        </svg>
        <text data-team="0" x="4" y="0.8em">
          {teamName(0)}
        </text>
        <text data-team="1" x="4" y="100%" dy="-0.7em">
          {teamName(1)}
        </text>
        <line class="now" x1={`${x(movesMade)}%`} x2={`${x(movesMade)}%`} y2="100%" />
        {mistakes.map((index) => (
          <circle key={index} r="3.5" cx={`${x(index + 1)}%`} cy={`${y(swing[index + 1])}%`} />
        ))}
      </svg>
      <input
        type="range"
        aria-label={t.review.swing}
        aria-valuetext={movesMade ? `${t.review.move(movesMade)}, ${outlook}` : outlook}
        title={outlook}
        max={moves.length}
        value={movesMade}
        onInput={(event) => onSeek(event.currentTarget.valueAsNumber)}
      />
    </div>
  );
}

function describeOutlook(levels: number): string {
  const size = fixed(Math.abs(levels), 1);
  return Number(size) ? `${teamName(levels > 0 ? 0 : 1)} +${size}` : words().review.even;
}
