/**
 * The tokens that this browser holds. They are shared by its tabs and outlive them. Each tab remembers for itself
 * which player it is, so two tabs can be two players.
 */
import { ErrorReason } from "guandan/v1/errors_pb";
import { browserStorage, tabStorage } from "../storage";
import { isTemporary, matches, reasonOf, withToken } from "./calls";

/** Someone whom this browser can play as. Only the server knows where they sit now. */
export interface HeldPlayer {
  token: string;
  /** Only for an account's token, which may hold several seats. */
  seat?: number;
}

interface MatchTokens {
  host?: string;
  guest?: string;
  players: HeldPlayer[];
  /** The token of a player who left by choice. It still opens a private match. */
  left?: string;
  /** The match was seen to be over, so the lobby need not ask again to know that. */
  isOver?: boolean;
}

/** Earlier versions of this client kept seat tokens by seat. */
type StoredTokens = Partial<MatchTokens> & { seats?: Record<number, string> };

function playerWith(token: string, seat: number | undefined): HeldPlayer {
  return token.startsWith("gd_seat_") ? { token } : { token, seat };
}

function isSame(one: HeldPlayer, other: HeldPlayer) {
  return one.token === other.token && one.seat === other.seat;
}

export function tokensFor(matchId: string): MatchTokens {
  const { seats = {}, players = [], ...others } = browserStorage.read<StoredTokens>(`ticket.${matchId}`) ?? {};
  const earlier = Object.entries(seats).map(([seat, token]) => playerWith(token, Number(seat)));
  return { ...others, players: [...earlier, ...players] };
}

function store(matchId: string, changes: Partial<MatchTokens>) {
  browserStorage.write(`ticket.${matchId}`, { ...tokensFor(matchId), ...changes });
}

/** Adds tokens to those held. An empty one, which is how the server says "none", is ignored. */
export function saveTokens(
  matchId: string,
  { host, guest, player }: { host?: string; guest?: string; player?: HeldPlayer },
) {
  const held = tokensFor(matchId);
  const isNew = player?.token && !held.players.some((other) => isSame(other, player));
  const players = isNew ? [...held.players, player] : held.players;
  store(matchId, { host: host || held.host, guest: guest || held.guest, players });
  browserStorage.write("recentTables", [matchId, ...heldTables().filter((id) => id !== matchId)]);
}

/** Every table that this browser holds a token of, the last joined first. */
export function heldTables(): string[] {
  // Earlier versions listed only six, but kept the tokens of the rest.
  const stored = browserStorage.keysAfter("ticket.");
  return [...new Set([...(browserStorage.read<string[]>("recentTables") ?? []), ...stored])].filter((id) =>
    stored.includes(id),
  );
}

export function noteOver(matchId: string) {
  store(matchId, { isOver: true });
}

/** Drops a token that the server no longer knows, and the table with its last token. */
export function forgetToken(matchId: string, token: string) {
  const held = tokensFor(matchId);
  const [host, guest, left] = [held.host, held.guest, held.left].map((other) => (other === token ? undefined : other));
  const players = held.players.filter((player) => player.token !== token);
  if (host || guest || left || players.length) store(matchId, { host, guest, left, players });
  else browserStorage.remove(`ticket.${matchId}`);
  if (tabPlayer(matchId)?.token === token) choosePlayer(matchId, undefined);
}

/** A token that opens the match without holding a seat, so that its stream replaces nobody's. */
function watcherToken(matchId: string): string | undefined {
  const { guest, host, left } = tokensFor(matchId);
  return guest ?? host ?? left;
}

/** A token that opens the match even if it is private. */
export function viewerToken(matchId: string): string | undefined {
  return watcherToken(matchId) ?? tokensFor(matchId).players[0]?.token;
}

function tabChoice(matchId: string): { player?: HeldPlayer } | undefined {
  return tabStorage.read(`player.${matchId}`);
}

/** Whom this tab plays as. Undefined while it only watches. */
export function tabPlayer(matchId: string): HeldPlayer | undefined {
  return tabChoice(matchId)?.player;
}

export function choosePlayer(matchId: string, player: HeldPlayer | undefined) {
  tabStorage.write(`player.${matchId}`, { player });
}

/** The token with which this tab calls the table. */
export function tabToken(matchId: string): string | undefined {
  return tabPlayer(matchId)?.token ?? watcherToken(matchId);
}

export interface SeatedPlayer {
  player: HeldPlayer;
  name: string;
}

/** Those of this browser's players who still have a seat, or are waiting for one. */
export async function seatedPlayers(matchId: string, signal?: AbortSignal): Promise<SeatedPlayer[]> {
  async function find(player: HeldPlayer): Promise<SeatedPlayer[]> {
    try {
      const { snapshot } = await matches.getMatch({ matchId, seat: player.seat }, withToken(player.token, signal));
      const seats = snapshot?.match?.seats ?? [];
      const found = seats[snapshot?.seat ?? -1]?.player ?? seats[snapshot?.reservedSeat ?? -1]?.nextPlayer;
      return found ? [{ player, name: found.name }] : [];
    } catch (error) {
      if (isTemporary(error)) throw error;
      return [];
    }
  }
  return (await Promise.all(tokensFor(matchId).players.map(find))).flat();
}

/** The part of a link that lets its holder see the match even if it is private. It shows no seat's cards. */
export function invitationTo(matchId: string): Record<string, string> {
  const { guest } = tokensFor(matchId);
  return guest ? { invite: guest } : {};
}

/** The part of a link that gives another device all that this tab can do. `withHost` adds the host token. */
export function deviceLinkTo(matchId: string, withHost: boolean): Record<string, string> {
  const { host } = tokensFor(matchId);
  const { token, seat } = tabPlayer(matchId) ?? {};
  return {
    ...invitationTo(matchId),
    ...(withHost && host && { host }),
    ...(seat !== undefined && { seat: String(seat) }),
    ...(token && { token }),
  };
}

/** Keeps the invitation that a link carries, once the server has taken it. */
export async function acceptInvitation(matchId: string, link: URLSearchParams) {
  const invite = link.get("invite");
  if (!invite) return;
  await matches.getMatch({ matchId }, withToken(invite));
  saveTokens(matchId, { guest: invite });
}

/**
 * Keeps the tokens that a table's link carries, and chooses whom this tab plays as there.
 * Each is checked with the server first, so that a truncated link cannot overwrite a valid token.
 */
export async function acceptTableLink(matchId: string, link: URLSearchParams) {
  const [token, host, seat] = [link.get("token"), link.get("host"), link.get("seat")];
  if (token) {
    const player = playerWith(token, seat ? Number(seat) || 0 : undefined);
    await matches.getMatch({ matchId, seat: player.seat }, withToken(token));
    saveTokens(matchId, { player });
    choosePlayer(matchId, player);
  }
  if (host) {
    await matches.getMatch({ matchId }, withToken(host));
    saveTokens(matchId, { host });
  }
  await acceptInvitation(matchId, link).catch((error) => {
    // A revoked invitation does not spoil the rest of a link.
    if (!(token || host) || reasonOf(error) !== ErrorReason.BAD_TOKEN) throw error;
  });
  if (tabChoice(matchId)) return;
  // An invitation may be for someone new, so it only offers the seats that this browser has.
  choosePlayer(matchId, link.has("invite") ? undefined : await likeliestPlayer(matchId));
}

/** With nobody seated it is the last to join, who is then told that the seat is gone. */
async function likeliestPlayer(matchId: string): Promise<HeldPlayer | undefined> {
  const { players } = tokensFor(matchId);
  const seated = players.length > 1 ? await seatedPlayers(matchId) : [];
  return seated[0]?.player ?? players.at(-1);
}

/** Remembers that this tab's player left by choice. */
export function noteLeft(matchId: string) {
  const leaver = tabPlayer(matchId);
  const players = tokensFor(matchId).players.filter((player) => !leaver || !isSame(player, leaver));
  store(matchId, { players, left: leaver?.token });
  choosePlayer(matchId, undefined);
}

/**
 * Whether a match that refuses a token is still there for this browser. A deleted match takes its tokens with it,
 * so the refusal alone does not tell.
 */
export async function canStillSee(matchId: string): Promise<boolean> {
  for (const token of new Set([viewerToken(matchId), undefined])) {
    try {
      await matches.getMatch({ matchId }, withToken(token));
      return true;
    } catch (error) {
      if (isTemporary(error)) throw error;
    }
  }
  return false;
}
