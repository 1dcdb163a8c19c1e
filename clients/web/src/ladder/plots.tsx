/** Ratings with their 95% intervals, on an axis in Elo. Positions are percentages, so text keeps its size on a phone. */
import type { LadderStanding, Version } from "guandan/v1/ladder_pb";
import type { Rating } from "guandan/v1/tournament_pb";
import type { ComponentChildren } from "preact";
import { signed, words } from "../words";

export interface Scale {
  from: number;
  to: number;
}

const MOST_TICKS = 6;
const TICK_STEPS = [10, 20, 50, 100, 200, 500, 1000];

/** Holds every interval, and 0, which is the anchors' mean. */
export function scaleOf(ratings: (Pick<Rating, "low" | "high"> | undefined)[]): Scale {
  const ends = ratings.flatMap((rating) => (rating ? [rating.low, rating.high] : []));
  return { from: Math.min(-10, ...ends), to: Math.max(10, ...ends) };
}

function heightOf(elo: number, { from, to }: Scale): number {
  return ((to - elo) / (to - from)) * 100;
}

function Plot({ label, scale, children }: { label: string; scale: Scale; children: ComponentChildren }) {
  const span = scale.to - scale.from;
  const step = TICK_STEPS.find((size) => span / size <= MOST_TICKS) ?? span / MOST_TICKS;
  const ticks = [];
  for (let elo = Math.ceil(scale.from / step) * step; elo <= scale.to; elo += step) ticks.push(elo);
  return (
    <div class="plot">
      <svg role="img" aria-label={label}>
        {ticks.map((elo) => {
          const y = `${heightOf(elo, scale)}%`;
          return (
            <g key={elo} class={elo === 0 ? "tick zero" : "tick"}>
              <line x2="100%" y1={y} y2={y} />
              <text x="-6" y={y}>
                {signed(elo)}
              </text>
            </g>
          );
        })}
        {children}
      </svg>
    </div>
  );
}

/** Past this many, the marks are drawn thin and have no numbers below them. */
const FEW_ROWS = 20;
const ROWS_WITH_NAMED_ANCHORS = 12;

interface StandingsPlotProps {
  rows: LadderStanding[];
  scale: Scale;
  /** "anchor", "own" or nothing. */
  kindOf(entrant: number): string | undefined;
}

/** One mark for each row, the best on the left. */
export function StandingsPlot({ rows, scale, kindOf }: StandingsPlotProps) {
  const t = words().ladder;
  const rated = rows.flatMap(({ standing, place }) =>
    standing?.rating ? [{ ...standing, rating: standing.rating, place }] : [],
  );
  if (rated.length === 0) return null;
  const isCrowded = rated.length > FEW_ROWS;
  const y = (elo: number) => `${heightOf(elo, scale)}%`;
  const marks = rated.map((row, index) => ({ ...row, kind: kindOf(row.entry), share: (index + 0.5) / rated.length }));
  // The marked ones are drawn last, so that a crowd cannot hide them.
  marks.sort((a, b) => Number(Boolean(a.kind)) - Number(Boolean(b.kind)));
  return (
    <figure>
      <Plot label={t.ratingPlot} scale={scale}>
        {marks.map(({ entry, name, place, kind, share, rating: { low, elo, high } }) => {
          const x = `${share * 100}%`;
          return (
            <g key={entry} class={`mark-of-rating ${kind ?? (isCrowded ? "thin" : "")}`}>
              <title>{`${name}: ${signed(elo)} (${signed(low)} … ${signed(high)})`}</title>
              <line x1={x} x2={x} y1={y(low)} y2={y(high)} />
              {kind === "anchor" ? (
                <rect x={x} y={y(elo)} width="10" height="10" transform="translate(-5 -5)" />
              ) : (
                <circle cx={x} cy={y(elo)} r={isCrowded && !kind ? 1.5 : 4.5} />
              )}
              {kind === "anchor" && rated.length <= ROWS_WITH_NAMED_ANCHORS && (
                <text class="wide-only" x={x} y="100%" dy="1.4em">
                  {name}
                </text>
              )}
              {place > 0 && (kind || !isCrowded) && (
                <text x={x} y="100%" dy="1.4em">
                  {place}
                </text>
              )}
            </g>
          );
        })}
      </Plot>
      <figcaption class="muted">
        {t.plotHelp} <span class="key anchor">■ {t.anchor}</span>{" "}
        {marks.some(({ kind }) => kind === "own") && <span class="key own">● {words().you}</span>}
      </figcaption>
    </figure>
  );
}

const SERIES_COLOURS = ["#f3c65c", "#8fd0ff", "#9be8b4", "#ffb0a3", "#d9b8ff", "#f5f1e6"];

export function colourOf(version: Version): string | undefined {
  return SERIES_COLOURS[(version.number - 1) % SERIES_COLOURS.length];
}

/** The history is sampled, so the rating of now is its last point. */
export function historyOf({ history, rating, encounters }: Version) {
  const points = history.flatMap((point) =>
    point.rating && point.encounters < encounters ? [{ encounters: point.encounters, rating: point.rating }] : [],
  );
  return rating ? [...points, { encounters, rating }] : points;
}

/** Each version's rating, in a band for its interval, against the encounters that it had played. */
export function HistoryPlot({ versions }: { versions: Version[] }) {
  const t = words().entrant;
  const series = versions.map((version) => ({ version, points: historyOf(version) }));
  // The first intervals are so wide that they would flatten the rest, so they may run off the plot.
  const scale = scaleOf(
    series.flatMap(({ points }) =>
      points.map(({ rating }, index) =>
        index + 1 > points.length / 2 ? rating : { low: rating.elo, high: rating.elo },
      ),
    ),
  );
  const most = Math.max(1, ...versions.map(({ encounters }) => encounters));
  const x = (encounters: number) => (encounters / most) * 100;
  return (
    <figure>
      <Plot label={t.history} scale={scale}>
        {[...new Set([0, Math.round(most / 2), most])].map((count) => (
          <text key={count} x={`${x(count)}%`} y="100%" dy="1.4em">
            {count}
          </text>
        ))}
        {series.map(({ version, points }) => {
          const path = (end: "low" | "elo" | "high") =>
            points.map(({ encounters, rating }) => `${x(encounters)},${heightOf(rating[end], scale)}`);
          const last = points.at(-1);
          if (!last) return null;
          const [lastX, y] = [`${x(last.encounters)}%`, (elo: number) => `${heightOf(elo, scale)}%`];
          return (
            <g key={version.number} class="series" style={{ color: colourOf(version) }}>
              <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
                <polygon points={[...path("high"), ...path("low").reverse()].join(" ")} />
                <polyline points={path("elo").join(" ")} />
              </svg>
              <line x1={lastX} x2={lastX} y1={y(last.rating.low)} y2={y(last.rating.high)} />
              <circle cx={lastX} cy={y(last.rating.elo)} r="4" />
            </g>
          );
        })}
      </Plot>
      <figcaption class="muted">{t.historyHelp}</figcaption>
    </figure>
  );
}
