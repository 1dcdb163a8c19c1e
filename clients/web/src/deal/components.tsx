/** The parts of a deal's picture that the live table and the replay share. */
import "./deal.css";
import { ActionKind, type Rank } from "guandan/v1/cards_pb";
import { type Match, PlayerKind } from "guandan/v1/match_pb";
import type { ComponentChildren } from "preact";
import { CardFace, Fan } from "../cards/CardFace";
import { rankLabel } from "../cards/faces";
import { describe, words } from "../words";
import { cardCountOf, type Deal, lastMoveOf, lastPlayIn } from "./deal";
import { nameOf, shortNameOf, teamName, teamOf } from "./seats";

export function Avatar({ seat }: { seat: number }) {
  return (
    <span class="avatar" data-team={teamOf(seat)} title={words().winds[seat]}>
      {words().winds[seat]?.[0]}
    </span>
  );
}

interface NameplateProps {
  match: Match;
  deal: Deal;
  seat: number;
  isActing: boolean;
  /** Badges that say more about the seat. */
  children?: ComponentChildren;
  clock?: ComponentChildren;
}

export function Nameplate({ match, deal, seat, isActing, children, clock }: NameplateProps) {
  const t = words();
  const place = t.places[deal.order.indexOf(seat)];
  const cardsLeft = cardCountOf(seat, deal);
  const hasReported = deal.moves.some((move) => move.seat === seat && move.announced);
  const isBot = match.seats[seat]?.player?.kind !== PlayerKind.PERSON;
  return (
    <div class="nameplate" data-seat={seat} data-acting={isActing}>
      {clock || <Avatar seat={seat} />}
      <b class="name" title={isBot ? t.bot : undefined}>
        {nameOf(match, seat)}
      </b>
      <span class="badges">
        {place ? (
          <span class="badge gold">{place}</span>
        ) : (
          <span class={hasReported ? "badge red" : "count"}>{t.cardCount(cardsLeft)}</span>
        )}
        {children}
      </span>
    </div>
  );
}

const BOMB_KINDS = [ActionKind.BOMB, ActionKind.STRAIGHT_FLUSH, ActionKind.FOUR_JOKERS];

/** A seat's play or pass in the trick on the table. */
export function LastMove({ deal, seat }: { deal: Deal; seat: number }) {
  const t = words();
  const { trick, trickEnd } = deal;
  if (trickEnd?.leader === seat && trickEnd.winner !== seat) return <span class="bubble">{t.inherits}</span>;
  const move = lastMoveOf(seat, trick);
  if (!move?.action) return null;
  const { action } = move;
  if (action.kind === ActionKind.PASS) {
    return (
      <span key={move.sequence} class="bubble">
        {move.timedOut ? t.timedOut : t.pass}
      </span>
    );
  }
  return (
    <div
      key={move.sequence}
      class="move"
      style={{ "--cards": action.cards.length }}
      data-beaten={Boolean(trickEnd) || move !== lastPlayIn(trick)}
      data-showy={BOMB_KINDS.includes(action.kind)}
    >
      <Fan cards={action.cards} level={deal.start.level} />
      <span class="caption">
        <span>{describe(action)}</span>
        {move.announced && <b class="badge red">{move.missedReport ? t.missedReport : t.reported(move.cardsLeft)}</b>}
      </span>
    </div>
  );
}

export function TeamLevels({ levels, levelTeam, viewer }: { levels: Rank[]; levelTeam?: number; viewer?: number }) {
  return (
    <>
      {levels.map((level, team) => (
        <span key={teamName(team)} class="team-level" data-team={team} aria-current={team === levelTeam}>
          {teamName(team, viewer)} <b>{rankLabel(level)}</b>
        </span>
      ))}
    </>
  );
}

/** Both teams' levels, and the one that this deal is played at. */
export function Levels({ deal: { start }, viewer }: { deal: Deal; viewer?: number }) {
  const t = words();
  return (
    <div class="levels">
      <TeamLevels levels={start.teamLevels} levelTeam={start.levelTeam} viewer={viewer} />
      <span class="deal-level">
        <span class="muted">{t.deal(start.number)}</span>
        <b>
          {t.level} {rankLabel(start.level)}
        </b>
      </span>
    </div>
  );
}

/** Who owes tribute, and the cards paid and returned so far. */
export function TributeSummary({ match, deal }: { match: Match; deal: Deal }) {
  const t = words();
  const payers = deal.payers.map((seat) => shortNameOf(match, seat));
  const { level } = deal.start;
  return (
    <div class="tribute-story" role="status">
      {deal.tributes.length === 0 && <p>{deal.antiTribute ? t.antiTribute(payers) : t.tributeDue(payers)}</p>}
      {deal.tributes.map(({ giver, receiver, card }, index) => {
        const returned = deal.returns[index];
        return (
          <p key={giver}>
            <span>{t.pays(shortNameOf(match, giver), shortNameOf(match, receiver))}</span>
            <CardFace card={card} level={level} />
            <span class="reply">{returned ? t.getsBack : t.awaitsReturn}</span>
            {returned && <CardFace card={returned.card} level={level} />}
          </p>
        );
      })}
    </div>
  );
}
