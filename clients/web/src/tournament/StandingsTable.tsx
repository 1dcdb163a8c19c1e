import type { Rating, Standing } from "guandan/v1/tournament_pb";
import { percent, signed, words } from "../words";

export function StandingsTable({ rows, ranksByPoints }: { rows: Standing[]; ranksByPoints: boolean }) {
  const t = words();
  const maxElo = Math.max(1, ...rows.flatMap(({ rating }) => (rating ? [-rating.low, rating.high] : [])));
  return (
    <section class="panel">
      <h2>{t.standings}</h2>
      <table class="standings" data-by-points={ranksByPoints} aria-label={t.standings}>
        <thead>
          <tr>
            <th class="place">#</th>
            {Object.entries(t.columns).map(([key, title]) => (
              <th key={key} class={key}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ rating, tally, ...row }) => (
            <tr key={row.entry}>
              <td>{row.rank || "–"}</td>
              <th scope="row" class="entry">
                {row.name}{" "}
                {row.withdrawn && <span class="badge red">{row.disqualified ? t.disqualified : t.withdrawn}</span>}
              </th>
              <EloCell rating={rating} />
              <td class="interval">{rating && <Interval rating={rating} from={-maxElo} to={maxElo} />}</td>
              <td class="score">{row.pairs ? percent(row.score, 1) : "–"}</td>
              <td class="points">{row.points}</td>
              <td class="pairs">{row.pairs}</td>
              <td class="netLevels">{signed(row.netLevels)}</td>
              <td class="faults">{[tally?.timeouts ?? 0, tally?.illegal ?? 0, tally?.crashes ?? 0].join(" / ")}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

/** A phone shows the interval here, to leave its column's room to the names. */
export function EloCell({ rating }: { rating?: Rating }) {
  return (
    <td class="elo">
      <b>{rating ? signed(rating.elo) : "–"}</b>{" "}
      {rating && (
        <small class="muted">
          {signed(rating.low)} … {signed(rating.high)}
        </small>
      )}
    </td>
  );
}

/** Every row is drawn on one scale, whose ends are `from` and `to`. */
export function Interval({ rating: { low, elo, high }, from, to }: { rating: Rating; from: number; to: number }) {
  const x = (value: number) => `${4 + ((value - from) / (to - from)) * 92}%`;
  return (
    <div class="interval-plot">
      <svg aria-hidden="true">
        <line class="zero" x1={x(0)} x2={x(0)} y2="100%" />
        <line x1={x(low)} x2={x(high)} y1="50%" y2="50%" />
        <circle cx={x(elo)} cy="50%" r="4.5" />
      </svg>
      <small class="muted">
        {signed(low)} … {signed(high)}
      </small>
    </div>
  );
}
