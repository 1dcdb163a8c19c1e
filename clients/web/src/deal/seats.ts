import { type Match, MatchState, type Player, PlayerKind } from "guandan/v1/match_pb";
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

/** The server names the bot that takes over from a person after its strategy, which means nothing to players. */
export function friendlyName(player: Player | undefined): string {
  const isStandIn = player?.kind === PlayerKind.BUILT_IN_BOT && player.name === "heuristic";
  return isStandIn ? words().standIn : (player?.name ?? "");
}

/** By seat. Where two programs play each other, as in a tournament, a strategy's name is kept. */
export function playerNames({ seats }: Seating): string[] {
  const isBetweenPrograms = seats.every(
    ({ player }, seat) => player?.kind !== PlayerKind.PERSON && player?.name === seats[teamOf(seat)]?.player?.name,
  );
  return seats.map(({ player }) => (isBetweenPrograms ? (player?.name ?? "") : friendlyName(player)));
}

/** The player's name, with the seat's compass direction added if two players have the same name. */
export function nameOf(seating: Seating, seat: number, longest = Infinity): string {
  const names = playerNames(seating).map((name) => {
    const letters = [...name];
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
