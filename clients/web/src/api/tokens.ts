/**
 * The tokens that this browser holds. They are shared by its tabs and outlive them. Each tab remembers for itself
 * which seat it plays, so two tabs can be two players.
 */
import { browserStorage, tabStorage } from "../storage";
import { matches, withToken } from "./calls";

interface MatchTokens {
  host?: string;
  guest?: string;
  /** Seat tokens, by seat. */
  seats: Record<number, string>;
}

const MOST_RECENT_TABLES = 6;

export function tokensFor(matchId: string): MatchTokens {
  return browserStorage.read<MatchTokens>(`ticket.${matchId}`) ?? { seats: {} };
}

export function saveTokens(matchId: string, tokens: Partial<MatchTokens>) {
  const held = tokensFor(matchId);
  browserStorage.write(`ticket.${matchId}`, { ...held, ...tokens, seats: { ...held.seats, ...tokens.seats } });
  const others = recentTables().filter((id) => id !== matchId);
  browserStorage.write("recentTables", [matchId, ...others].slice(0, MOST_RECENT_TABLES));
}

export function recentTables(): string[] {
  return browserStorage.read("recentTables") ?? [];
}

export function heldSeats(matchId: string): number[] {
  return Object.keys(tokensFor(matchId).seats).map(Number);
}

/** A token that opens the match even if it is private. */
export function viewerToken(matchId: string): string | undefined {
  const { guest, host, seats } = tokensFor(matchId);
  return guest ?? host ?? Object.values(seats)[0];
}

/** The part of a link that lets its holder see the match even if it is private. It shows no seat's cards. */
export function invitationTo(matchId: string): Record<string, string> {
  const { guest } = tokensFor(matchId);
  return guest ? { invite: guest } : {};
}

/** Keeps the invitation that a link carries, once the server has taken it. */
export async function acceptInvitation(matchId: string, link: URLSearchParams) {
  const invite = link.get("invite");
  if (!invite) return;
  await matches.getMatch({ matchId }, withToken(invite));
  saveTokens(matchId, { guest: invite });
}

export function chooseSeat(matchId: string, seat: number | undefined) {
  tabStorage.write(`seat.${matchId}`, { seat });
}

/**
 * Keeps the token that a table's link carries, and says which seat this tab plays there.
 * The token is checked with the server first, so that a truncated link cannot overwrite a valid token.
 */
export async function acceptTableLink(matchId: string, link: URLSearchParams): Promise<number | undefined> {
  const [invite, token] = [link.get("invite"), link.get("token")];
  if (token) {
    const seat = Number(link.get("seat")) || 0;
    await matches.getMatch({ matchId, seat }, withToken(token));
    saveTokens(matchId, { seats: { [seat]: token } });
    chooseSeat(matchId, seat);
  } else if (invite) {
    await matches.getMatch({ matchId }, withToken(invite));
    saveTokens(matchId, { guest: invite });
  }
  const choice = tabStorage.read<{ seat?: number }>(`seat.${matchId}`);
  if (choice) return choice.seat;
  // An invitation is for someone new, even in a browser that already holds a seat.
  const seat = invite ? undefined : heldSeats(matchId)[0];
  chooseSeat(matchId, seat);
  return seat;
}
