/** The tokens of ladders and tournaments that this browser holds. Its tabs share them. */
import { signal } from "@preact/signals";
import { ErrorReason } from "guandan/v1/errors_pb";
import { browserStorage } from "../storage";
import { reasonOf, tournaments, withToken } from "./calls";

export interface LadderToken {
  token: string;
  /** The holder, or undefined for an organiser. */
  entrant?: { number: number; name: string };
  /** The server no longer takes it. It is kept until its holder has been told. */
  isRevoked?: boolean;
}

/** The part of a link that names the ladder or tournament whose token opens a private match. */
export type EventLink = Partial<Record<"ladder" | "tournament", string>>;

/** Read by whatever shows tokens, so that it is drawn again when this tab or another changes them. */
const revision = signal(0);
addEventListener("storage", () => revision.value++);

export function ladderTokens(ladderId: string): LadderToken[] {
  void revision.value;
  return browserStorage.read(`ladder.${ladderId}`) ?? [];
}

export function workingTokens(ladderId: string): LadderToken[] {
  return ladderTokens(ladderId).filter(({ isRevoked }) => !isRevoked);
}

/** The ladders that this browser holds a token of, the last used first. */
export function heldLadders(): string[] {
  return browserStorage.read("ladders") ?? [];
}

function store(ladderId: string, tokens: LadderToken[]) {
  // Someone whose new link is here need not be told that the old one has stopped working.
  const hasWorkingToken = ({ entrant }: LadderToken) =>
    tokens.some((other) => !other.isRevoked && other.entrant?.number === entrant?.number);
  browserStorage.write(
    `ladder.${ladderId}`,
    tokens.filter((held) => !held.isRevoked || !hasWorkingToken(held)),
  );
  const others = heldLadders().filter((id) => id !== ladderId);
  browserStorage.write("ladders", tokens.length ? [ladderId, ...others] : others);
  revision.value++;
}

export function keepLadderToken(ladderId: string, kept: LadderToken) {
  store(ladderId, [kept, ...ladderTokens(ladderId).filter(({ token }) => token !== kept.token)]);
}

export function markRevoked(ladderId: string, token: string) {
  store(
    ladderId,
    ladderTokens(ladderId).map((held) => (held.token === token ? { ...held, isRevoked: true } : held)),
  );
}

/** Forgets every token of an entrant, or with `undefined` of the organiser. */
export function signOut(ladderId: string, entrant: number | undefined) {
  store(
    ladderId,
    ladderTokens(ladderId).filter((held) => held.entrant?.number !== entrant),
  );
}

/** Keeps the token of a tournament's link once the server has taken it, or else drops a kept one that is revoked. */
export async function acceptTournamentLink(tournamentId: string, linked: string | null) {
  const token = linked || eventToken({ tournament: tournamentId });
  if (!token) return;
  try {
    await tournaments.getTournament({ tournamentId }, withToken(token));
    browserStorage.write(`tournament.${tournamentId}`, token);
  } catch (error) {
    if (!linked && reasonOf(error) === ErrorReason.BAD_TOKEN) browserStorage.write(`tournament.${tournamentId}`, null);
    throw error;
  }
}

export function eventOf(query: URLSearchParams): EventLink {
  const [ladder, tournament] = [query.get("ladder"), query.get("tournament")];
  return ladder ? { ladder } : tournament ? { tournament } : {};
}

/** A token that opens the event and its matches even if they are private. */
export function eventToken({ ladder, tournament }: EventLink): string | undefined {
  if (ladder) return workingTokens(ladder)[0]?.token;
  return tournament && browserStorage.read(`tournament.${tournament}`);
}
