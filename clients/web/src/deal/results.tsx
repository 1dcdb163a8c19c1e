/** The results of deals and of the match, as the live table and the replay show them. */
import "./results.css";
import type { ComponentProps } from "preact";
import { Fan } from "../cards/CardFace";
import { rankLabel } from "../cards/faces";
import { words } from "../words";
import { Avatar, Levels, SourceBadge, TeamLevels } from "./components";
import { type EndedDeal, lastPlayIn } from "./deal";
import type { History } from "./history";
import { nameOf, SEATS, TEAMS, teamName } from "./seats";
import { currentLevels, describeDeal, describeEnd, describeNotice } from "./sentences";

interface Props {
  history: History;
  viewer?: number;
}

/** The levels in the top bar, which open the score. */
export function ScoreButton({ onClick, ...levels }: ComponentProps<typeof Levels> & { onClick(): void }) {
  return (
    <button
      type="button"
      class="score-button"
      title={words().showScore}
      aria-label={levels.label}
      aria-haspopup="dialog"
      onClick={onClick}
    >
      <Levels {...levels} />
    </button>
  );
}

export function dealTitle(deal: EndedDeal, history: History, viewer?: number): string {
  return `${words().deal(deal.start.number)} · ${describeDeal(deal, history, viewer).changes[0]}`;
}

/** What goes under `dealTitle`. */
export function DealSummary({ deal, history, viewer }: Props & { deal: EndedDeal }) {
  const { changes, reasons } = describeDeal(deal, history, viewer);
  const { teamLevels, nextLevel, nextLevelTeam } = deal.end;
  return (
    <>
      {changes[1] && <b>{changes[1]}</b>}
      {reasons.length > 0 && <p>{reasons.join(" ")}</p>}
      <div class="result-levels">
        <TeamLevels levels={teamLevels} levelTeam={nextLevelTeam} viewer={viewer} />
        {words().nextLevel(rankLabel(nextLevel))}
      </div>
      <Places deal={deal} />
    </>
  );
}

/** How a match ended, and its last deal if that was played out. */
export function MatchSummary({ history, viewer }: Props) {
  const t = words();
  const lastDeal = history.deal?.end && history.endedDeals.at(-1);
  const verdict = lastDeal && describeDeal(lastDeal, history, viewer);
  return (
    <>
      <div class="result-levels">
        <TeamLevels levels={currentLevels(history)} viewer={viewer} />
        {describeEnd(history)}
      </div>
      {verdict && <p class="muted">{[t.deal(lastDeal.start.number), ...verdict.changes].join(" · ")}</p>}
      {lastDeal && <Places deal={lastDeal} />}
    </>
  );
}

function Places({ deal }: { deal: EndedDeal }) {
  const t = words();
  const stillIn = SEATS.filter((seat) => !deal.order.includes(seat));
  const lastPlay = lastPlayIn(deal.moves);
  return (
    <ol class="places">
      {[...deal.order, ...stillIn].map((seat, place) => {
        const madeLastPlay = seat === lastPlay?.seat;
        const cards = (madeLastPlay ? lastPlay.action : deal.end.leftovers[seat])?.cards ?? [];
        // Two seats that are both left with cards have no order between them.
        const isPlaced = deal.order.includes(seat) || stillIn.length === 1;
        return (
          <li key={seat}>
            <b class="place">{isPlaced ? t.places[place] : "–"}</b>
            <Avatar seat={seat} />
            <span class="name">{nameOf(deal.seating, seat)}</span>
            {cards.length > 0 && (
              <small class="muted">
                {madeLastPlay ? t.lastPlay : t.leftOver}
                {madeLastPlay && <SourceBadge source={lastPlay.source} />}
              </small>
            )}
            {cards.length > 0 && <Fan cards={cards} level={deal.start.level} />}
          </li>
        );
      })}
    </ol>
  );
}

/** Every deal's result, and what else has happened at the table. */
export function ScoreSheet({ history, viewer, isOpen }: Props & { isOpen?: boolean }) {
  const t = words();
  const { endedDeals, notices } = history;
  return (
    <>
      {endedDeals.length > 0 && (
        <details class="score-sheet" open={isOpen}>
          <summary>{t.scoreSheet}</summary>
          <table>
            <thead>
              <tr>
                <th>#</th>
                <th>{t.firstOut}</th>
                <th>{t.result}</th>
                {TEAMS.map((team) => (
                  <th key={team}>{teamName(team, viewer)}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {endedDeals.map((deal) => (
                <tr key={deal.start.number}>
                  <td>{deal.start.number}</td>
                  <td class="first-out name">{nameOf(deal.seating, deal.order[0] ?? 0)}</td>
                  <td>
                    {describeDeal(deal, history, viewer).changes.map((change) => (
                      <p key={change}>{change}</p>
                    ))}
                  </td>
                  {TEAMS.map((team) => (
                    <td key={team}>{rankLabel(deal.end.teamLevels[team] ?? 0)}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </details>
      )}
      {notices.length > 0 && (
        <details class="table-log">
          <summary>{t.tableLog}</summary>
          <ul>
            {notices.map((notice) => (
              <li key={notice.event.sequence}>
                <span class="muted">{t.deal(notice.before.deal?.start.number ?? 1)}</span> {describeNotice(notice)}
              </li>
            ))}
          </ul>
        </details>
      )}
    </>
  );
}
