import { type Match, PlayerKind } from "guandan/v1/match_pb";
import { useEffect, useState } from "preact/hooks";
import { Fan } from "../cards/CardFace";
import { rankLabel } from "../cards/faces";
import { Avatar, TeamLevels } from "../deal/components";
import { type Deal, lastPlayIn } from "../deal/deal";
import { describeGain, isOver, nameOf, SEATS, TEAMS, teamName, teamOf } from "../deal/seats";
import { openTable, playWithBots } from "../lobby/openTable";
import { linkTo } from "../route";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { words } from "../words";
import type { DealtTable } from "./useTable";

const AUTO_CLOSE_MS = 6000;

/** The dialogs that end a deal and the match. */
export function Results({ table }: { table: DealtTable }) {
  return isOver(table.match) ? <MatchResult table={table} /> : <DealResult table={table} />;
}

function DealResult({ table: { match, endedDeal: deal, seat } }: { table: DealtTable }) {
  const t = words();
  const [dismissed, dismiss] = useState<Deal>();
  // The next deal has already begun, so the dialog closes by itself unless play waits for this player with no clock.
  const clock = match.settings?.clock;
  const staysOpen = seat !== undefined && !match.seats[seat]?.autoplay && !clock?.moveMs && !clock?.bankMs;
  useEffect(() => {
    if (staysOpen) return;
    const timer = setTimeout(() => dismiss(deal), AUTO_CLOSE_MS);
    return () => clearTimeout(timer);
  }, [deal, staysOpen]);

  if (!deal?.end || deal === dismissed) return null;
  return (
    <Dialog title={`${t.deal(deal.start.number)} · ${describeGain(deal.end, seat)}`} onClose={() => dismiss(deal)}>
      <Places match={match} deal={deal} />
      <div class="levels">
        <TeamLevels levels={deal.end.teamLevels} levelTeam={deal.end.nextLevelTeam} viewer={seat} />
        {t.nextLevel(rankLabel(deal.end.nextLevel))}
      </div>
      <Button class="primary" autofocus onClick={() => dismiss(deal)}>
        {t.proceed}
      </Button>
    </Dialog>
  );
}

function MatchResult({ table: { match, deal, seat } }: { table: DealtTable }) {
  const t = words();
  const [isOpen, setOpen] = useState(true);
  if (!isOpen) return <Button onClick={() => setOpen(true)}>{t.result}</Button>;

  const bots = match.seats.filter(({ player }) => player?.kind === PlayerKind.BUILT_IN_BOT);
  const playAgain = () => (bots.length === 3 ? playWithBots : openTable)(match.settings ?? {});
  return (
    <Dialog title={headline(match.outcome?.winner, seat)} onClose={() => setOpen(false)}>
      <div class="levels">
        <TeamLevels levels={deal.end?.teamLevels ?? deal.start.teamLevels} viewer={seat} />
        {t.endReasons[match.outcome?.reason ?? 0]}
      </div>
      {deal.end && <Places match={match} deal={deal} />}
      <ScoreSheet match={match} viewer={seat} />
      <div class="buttons">
        <a class="button" href="#/">
          {t.lobby}
        </a>
        <a class="button" href={linkTo("replay", match.id)}>
          {t.replay}
        </a>
        {seat !== undefined && (
          <Button class="primary" onClick={playAgain}>
            {t.playAgain}
          </Button>
        )}
      </div>
    </Dialog>
  );
}

function headline(winner: number | undefined, viewer: number | undefined) {
  const t = words();
  if (winner === undefined) return t.matchOver;
  if (viewer === undefined) return t.teamWon(teamName(winner));
  return winner === teamOf(viewer) ? t.youWon : t.youLost;
}

function Places({ match, deal }: { match: Match; deal: Deal }) {
  const t = words();
  const stillIn = SEATS.filter((seat) => !deal.order.includes(seat));
  const lastPlay = lastPlayIn(deal.moves);
  return (
    <ol class="places">
      {[...deal.order, ...stillIn].map((seat, place) => {
        const madeLastPlay = seat === lastPlay?.seat;
        const cards = (madeLastPlay ? lastPlay.action : deal.end?.leftovers[seat])?.cards ?? [];
        // Two seats that are both left with cards have no order between them.
        const isPlaced = deal.order.includes(seat) || stillIn.length === 1;
        return (
          <li key={seat}>
            <b class="place">{isPlaced ? t.places[place] : "–"}</b>
            <Avatar seat={seat} />
            <span class="name">{nameOf(match, seat)}</span>
            {cards.length > 0 && <small class="muted">{madeLastPlay ? t.lastPlay : t.leftOver}</small>}
            {cards.length > 0 && <Fan cards={cards} level={deal.start.level} />}
          </li>
        );
      })}
    </ol>
  );
}

export function ScoreSheet({ match, viewer }: { match: Match; viewer?: number }) {
  const t = words();
  if (match.deals.length === 0) return null;
  const deals = match.deals.map((result, index) => ({ ...result, number: index + 1 }));
  return (
    <details>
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
          {deals.map((deal) => (
            <tr key={deal.number}>
              <td>{deal.number}</td>
              <td class="first-out name">{nameOf(match, deal.order[0] ?? 0)}</td>
              <td>{describeGain(deal, viewer)}</td>
              {TEAMS.map((team) => (
                <td key={team}>{rankLabel(deal.teamLevels[team] ?? 0)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}
