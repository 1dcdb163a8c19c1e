/** The parts of a deal's picture that the live table and the replay share. */
import "./deal.css";
import { ActionKind, type Rank } from "guandan/v1/cards_pb";
import { ActionSource } from "guandan/v1/events_pb";
import { PlayerKind } from "guandan/v1/match_pb";
import type { ComponentChildren } from "preact";
import { CardFace, Fan } from "../cards/CardFace";
import { rankLabel } from "../cards/faces";
import { describe, words } from "../words";
import { awaitedGivers, cardCountOf, type Deal, lastMoveOf, lastPlayIn } from "./deal";
import type { History } from "./history";
import { nameOf, type Seating, shortNameOf, teamName, teamOf } from "./seats";
import { describeCause } from "./sentences";

export function Avatar({ seat }: { seat: number }) {
  return (
    <span class="avatar" data-team={teamOf(seat)} title={words().winds[seat]}>
      {words().winds[seat]?.[0]}
    </span>
  );
}

interface NameplateProps {
  seating: Seating;
  deal: Deal;
  seat: number;
  isActing: boolean;
  /** Badges that say more about the seat. */
  children?: ComponentChildren;
  clock?: ComponentChildren;
}

export function Nameplate({ seating, deal, seat, isActing, children, clock }: NameplateProps) {
  const t = words();
  const place = t.places[deal.order.indexOf(seat)];
  const cardsLeft = cardCountOf(seat, deal);
  const hasReported = deal.moves.some((move) => move.seat === seat && move.announced);
  const isBot = seating.seats[seat]?.player?.kind !== PlayerKind.PERSON;
  return (
    <div class="nameplate" data-seat={seat} data-acting={isActing}>
      {clock || <Avatar seat={seat} />}
      <b class="name" title={isBot ? t.bot : undefined}>
        {nameOf(seating, seat)}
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

/** Says why the server chose an action. It shows nothing for the player's own choice. */
export function SourceBadge({ source = ActionSource.PLAYER }: { source?: ActionSource }) {
  const text = words().sources[source];
  if (!text) return null;
  return <b class={source === ActionSource.AUTOPLAY ? "badge source" : "badge source red"}>{text}</b>;
}

/** It is red, and gives the reason, if the player did not ask for autoplay. */
export function AutoplayBadge({ history, seat }: { history: History; seat: number }) {
  const t = words();
  const autoplay = history.seats[seat]?.autoplay;
  if (!autoplay) return null;
  if (autoplay === "chosen") return <span class="badge">{t.autoplay}</span>;
  return (
    <span class="badge red" title={t.notices.autoplayImposed(nameOf(history, seat), describeCause(autoplay))}>
      {t.autoplay}
    </span>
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
        {t.pass}
        <SourceBadge source={move.source} />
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
        <SourceBadge source={move.source} />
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

/** Both teams' levels, and the one that this deal is played at. A `label` replaces the deal's number. */
export function Levels({ deal: { start }, viewer, label }: { deal: Deal; viewer?: number; label?: string }) {
  const t = words();
  return (
    <span class="levels">
      <TeamLevels levels={start.teamLevels} levelTeam={start.levelTeam} viewer={viewer} />
      <span class="deal-level">
        <span class={label ? "badge gold" : "muted"}>{label ?? t.deal(start.number)}</span>
        <b>
          {t.level} {rankLabel(start.level)}
        </b>
      </span>
    </span>
  );
}

/** Who owes tribute, who is awaited, and the cards paid and returned so far. */
export function TributeSummary({ deal }: { deal: Deal }) {
  const t = words();
  const { payers, choices, tributes, returns, start } = deal;
  const name = (seat: number) => shortNameOf(choices[seat]?.seating ?? deal.seating, seat);
  const firstToPay = payers.find((seat) => choices[seat]);
  return (
    <div class="tribute-story" role="status">
      {tributes.length === 0 && <p>{(deal.antiTribute ? t.antiTribute : t.tributeDue)(payers.map(name))}</p>}
      {tributes.length === 0 && firstToPay !== undefined && (
        <p>
          <b>{t.hasPaid(name(firstToPay))}</b> <SourceBadge source={choices[firstToPay]?.source} />{" "}
          <b>{t.awaitsTribute(awaitedGivers(deal).map(name))}</b>
        </p>
      )}
      {tributes.map(({ giver, receiver, card }, index) => {
        const returned = returns[index];
        return (
          <p key={giver}>
            <span>{t.pays(name(giver), name(receiver))}</span>
            <CardFace card={card} level={start.level} />
            <SourceBadge source={choices[giver]?.source} />
            <span class="reply">
              {returned ? t.getsBack : choices[receiver] ? t.hasReturned(name(receiver)) : t.awaitsReturn}
              {returned && <CardFace card={returned.card} level={start.level} />}
              <SourceBadge source={choices[receiver]?.source} />
            </span>
          </p>
        );
      })}
    </div>
  );
}
