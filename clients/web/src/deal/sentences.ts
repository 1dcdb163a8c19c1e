/** Puts results, and what happened at the table, into words. */
import { Rank } from "guandan/v1/cards_pb";
import { EndReason, PlayerKind } from "guandan/v1/match_pb";
import { rankLabel } from "../cards/faces";
import { words } from "../words";
import type { EndedDeal } from "./deal";
import { type Cause, causeOf, type History, type Notice } from "./history";
import { friendlyName, nameOf, SEATS, teamName, teamOf } from "./seats";

interface DealVerdict {
  /** What became of the team of first place, and then of the other team if it failed at A. */
  changes: string[];
  /** The rules that explain them. */
  reasons: string[];
}

export function describeDeal({ start, end }: EndedDeal, { settings }: History, viewer?: number): DealVerdict {
  const t = words();
  const team = teamOf(end.order[0] ?? 0);
  const name = teamName(team, viewer);
  const [from = Rank.TWO, to = Rank.TWO] = [start.teamLevels[team], end.teamLevels[team]];
  const teamAtAce = start.level === Rank.ACE ? start.levelTeam : undefined;
  const partnerIsPlaced = end.order.slice(1).some((seat) => teamOf(seat) === team);
  if (team === teamAtAce && partnerIsPlaced) return { changes: [t.passedAce(name)], reasons: [] };

  const [changes, reasons]: [string[], string[]] = [[], []];
  if (team === teamAtAce) reasons.push(t.partnerCameLast);
  else if (end.gain === 0) changes.push(t.draw);
  else if (to > from) changes.push(t.gain(name, to - from, rankLabel(from), rankLabel(to)));
  else {
    changes.push(t.staysAtAce(name));
    reasons.push(t.notOwnAce);
  }

  if (teamAtAce !== undefined) {
    const wentBack = end.teamLevels[teamAtAce] !== Rank.ACE;
    changes.push((wentBack ? t.backToTwo : t.failedAtAce)(teamName(teamAtAce, viewer)));
    if (wentBack) reasons.push(t.thirdFailure);
    else if (settings?.rules?.threeFailuresReset) reasons.push(t.failuresSoFar(end.failures[teamAtAce] ?? 0));
  }
  return { changes, reasons };
}

export function currentLevels({ deal }: History): Rank[] {
  return (deal?.end ?? deal?.start)?.teamLevels ?? [];
}

/** Who won the match, or finished ahead. */
export function describeWinner(history: History, viewer?: number): string {
  const t = words();
  const { reason, winner, leadingTeam } = history.outcome ?? {};
  const team = winner ?? leadingTeam;
  if (team === undefined) {
    const ranItsLength = reason === EndReason.DEALS_PLAYED || reason === EndReason.TIME_UP;
    return ranItsLength && new Set(currentLevels(history)).size === 1 ? t.tie : t.matchOver;
  }
  if (viewer === undefined) return (team === winner ? t.teamWon : t.teamLeads)(teamName(team));
  if (team === teamOf(viewer)) return team === winner ? t.youWon : t.youLead;
  return team === winner ? t.youLost : t.youTrail;
}

/** Why the match ended, naming whoever ended it. */
export function describeEnd(history: History): string {
  const t = words();
  const { reason = EndReason.UNSPECIFIED, winner, forfeitedSeats = [] } = history.outcome ?? {};
  const [winners, losers] = [true, false].map((won) => SEATS.filter((seat) => (teamOf(seat) === winner) === won));
  if (reason === EndReason.PASSED_ACE && winners)
    return t.passedAceBy(winners.map((seat) => nameOf(history.deal?.seating ?? history, seat)));
  if (reason === EndReason.RESIGNED && losers) return t.resigned(losers.map((seat) => nameOf(history, seat)));
  const forfeits = forfeitedSeats.map((seat) =>
    t.forfeitedBy(nameOf(history, seat), describeCause(causeOf(history, seat))),
  );
  return forfeits.join(" ") || (t.endReasons[reason] ?? "");
}

export function describeCause({ kind, count }: Cause): string {
  return words().causes[kind](count);
}

export function describeNotice({ event: { body }, before }: Notice): string {
  const { notices: t, winds } = words();
  const name = (seat: number) => nameOf(before, seat);
  const wind = (seat: number) => winds[seat] ?? "";
  switch (body.case) {
    case "autoplayChanged": {
      const { seat, autoplay, imposed } = body.value;
      if (imposed) return t.autoplayImposed(name(seat), describeCause(causeOf(before, seat)));
      return (autoplay ? t.autoplayOn : t.autoplayOff)(name(seat));
    }
    case "faultReported":
      return t.crashed(name(body.value.seat));
    case "seatLeft":
      return (body.value.wasRemoved ? t.removed : t.left)(name(body.value.seat));
    case "seatTaken": {
      const { seat, player } = body.value;
      return (player?.kind === PlayerKind.PERSON ? t.tookOver : t.botTookOver)(friendlyName(player), wind(seat)).trim();
    }
    case "seatOpened":
      return t.opened(wind(body.value.seat));
    case "seatReserved": {
      const { seat, player } = body.value;
      return player
        ? t.reserved(player.name, wind(seat))
        : t.unreserved(before.seats[seat]?.nextPlayer?.name ?? "", wind(seat));
    }
    case "seatsSwapped": {
      const { first, second, fromNextDeal } = body.value;
      const takesBack = before.nextSeats[first] === second && before.nextSeats[second] === first;
      return (fromNextDeal ? (takesBack ? t.willNotSwap : t.willSwap) : t.swapped)(name(first), name(second));
    }
    case "hostChanged":
      return t.host(name(body.value.seat ?? 0));
    case "resignationChanged":
      return (body.value.offered ? t.offered : t.playsOn)(name(body.value.seat));
    default:
      return "";
  }
}
