import { type Match, MatchState, type Player } from "guandan/v1/match_pb";
import { words } from "../words";

export const SEATS = [0, 1, 2, 3];
export const TEAMS = [0, 1];

/** Who sits where: a `Match` as it is now, or a record of an earlier moment. */
export interface Seating {
  seats: { player?: Player }[];
}

export function teamOf(seat: number) {
  return seat % 2;
}

/** Where a seat is drawn. The viewer is at the bottom, and play runs counter-clockwise. */
export function screenSideOf(seat: number, viewer = 0) {
  return ["bottom", "right", "top", "left"][(seat - viewer + 4) % 4];
}

/** The player's name, with the seat's compass direction added if two players have the same name. */
export function nameOf({ seats }: Seating, seat: number, longest = Infinity): string {
  const names = seats.map(({ player }) => {
    const letters = [...(player?.name ?? "")];
    return letters.length > longest ? `${letters.slice(0, longest - 1).join("")}…` : letters.join("");
  });
  const [name, wind = ""] = [names[seat], words().winds[seat]];
  if (!name) return wind;
  return names.indexOf(name) === names.lastIndexOf(name) ? name : `${name} (${wind[0]})`;
}

/** For a sentence that has little room. */
export function shortNameOf(seating: Seating, seat: number): string {
  return nameOf(seating, seat, 9);
}

export function teamName(team: number, viewer?: number): string {
  const t = words();
  if (viewer === undefined) return t.teams[team] ?? "";
  return team === teamOf(viewer) ? t.us : t.them;
}

export function isOver(match: Match) {
  return match.state === MatchState.FINISHED || match.state === MatchState.ABORTED;
}
