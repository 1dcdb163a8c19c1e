import { type Entrant, EntrantState, LadderState } from "guandan/v1/ladder_pb";
import type { GetLadderStandingsResponse } from "guandan/v1/ladder_service_pb";
import { ladders, withToken } from "../api/calls";
import { EloCell, Interval } from "../tournament/StandingsTable";
import { Button } from "../ui/controls";
import { useKeptSignal } from "../ui/history";
import { ReadingStatus, usePolled } from "../ui/requests";
import { percent, words } from "../words";
import { useNameSearch } from "./nameSearch";
import { StandingsPlot, scaleOf } from "./plots";
import { entrantLink, type Session } from "./session";

export function Standings({ session }: { session: Session }) {
  const t = words();
  const { ladderId, ladder, viewerToken } = session;
  const choice = useKeptSignal("beforeFinal", false);
  const beforeFinal = choice.value;
  function setBeforeFinal(value: boolean) {
    choice.value = value;
  }
  const polled = usePolled(`${beforeFinal} ${ladder.state}`, (signal) =>
    ladders.getLadderStandings({ ladderId, beforeFinal }, withToken(viewerToken, signal)),
  );
  const hasFinal = ladder.state === LadderState.FINAL || ladder.state === LadderState.FINISHED;
  return (
    <section class="panel">
      <header>
        <h2>{t.standings}</h2>
        {hasFinal && (
          <div class="row">
            <Button aria-pressed={!beforeFinal} onClick={() => setBeforeFinal(false)}>
              {t.ladder.final}
            </Button>
            <Button aria-pressed={beforeFinal} onClick={() => setBeforeFinal(true)}>
              {t.ladder.openLadder}
            </Button>
          </div>
        )}
      </header>
      {hasFinal && <p class="muted">{t.ladder.finalDecides}</p>}
      <ReadingStatus of={polled} />
      {polled.value && <Results session={session} standings={polled.value} />}
    </section>
  );
}

function Results({
  session,
  standings: { rows, entrants },
}: {
  session: Session;
  standings: GetLadderStandingsResponse;
}) {
  const t = words();
  const rowOf = new Map(rows.map((row) => [row.standing?.entry, row]));
  const ranked = rows.flatMap(({ standing }) => (standing && entrants[standing.entry]) ?? []);
  const unranked = entrants.filter(({ number }) => !rowOf.has(number));
  const kinds = entrants.map(({ number, isAnchor }) => (isAnchor ? "anchor" : session.tokenOf(number) && "own"));
  const search = useNameSearch(
    [...ranked, ...unranked],
    ({ name }) => name,
    ({ number }) => Boolean(kinds[number]),
  );
  const scale = scaleOf(rows.map(({ standing }) => standing?.rating));
  return (
    <>
      <StandingsPlot rows={rows} scale={scale} kindOf={(entrant) => kinds[entrant]} />
      {search.field}
      <table class="standings" aria-label={t.standings}>
        <thead>
          <tr>
            <th class="place">#</th>
            <th class="entry">{t.ladder.columns.entrant}</th>
            <th class="elo">{t.columns.elo}</th>
            <th class="interval">{t.columns.interval}</th>
            <th>{t.columns.score}</th>
            <th class="wide-only">{t.ladder.columns.version}</th>
            <th class="wide-only">{t.ladder.columns.encounters}</th>
            <th class="wide-only faults">{t.columns.faults}</th>
          </tr>
        </thead>
        <tbody>
          {search.rows.map((entrant) => {
            const row = rowOf.get(entrant.number);
            const { rating, tally, pairs, score = 0 } = row?.standing ?? {};
            return (
              <tr key={entrant.number} class={kinds[entrant.number]}>
                <td>{row?.place || "–"}</td>
                <th scope="row" class="entry">
                  <a href={entrantLink(session.ladderId, entrant.number)}>{entrant.name}</a>{" "}
                  <EntrantBadges entrant={entrant} isOwn={kinds[entrant.number] === "own"} />{" "}
                  {!entrant.activeVersion && !entrant.isAnchor && <small class="muted scores">{t.ladder.noBot}</small>}
                </th>
                <EloCell rating={rating} />
                <td class="interval">{rating && <Interval rating={rating} {...scale} />}</td>
                <td>{pairs ? percent(score, 1) : "–"}</td>
                <td class="wide-only">{(!entrant.isAnchor && row?.version) || "–"}</td>
                <td class="wide-only">{row?.encounters ?? "–"}</td>
                <td class="wide-only">{tally ? [tally.timeouts, tally.illegal, tally.crashes].join(" / ") : "–"}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
      {search.footer}
    </>
  );
}

export function EntrantBadges({ entrant: { isAnchor, state }, isOwn }: { entrant: Entrant; isOwn?: boolean }) {
  const t = words();
  return (
    <>
      {isAnchor && <span class="badge anchor">{t.ladder.anchor}</span>}
      {isOwn && <span class="badge own">{t.you}</span>}{" "}
      {state === EntrantState.WITHDRAWN && <span class="badge red">{t.withdrawn}</span>}
      {state === EntrantState.DISQUALIFIED && <span class="badge red">{t.disqualified}</span>}
    </>
  );
}
