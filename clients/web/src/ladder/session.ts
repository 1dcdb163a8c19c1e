/** A ladder as this browser sees it, with the tokens that it holds. */
import { ErrorReason } from "guandan/v1/errors_pb";
import { type Ladder, LadderState } from "guandan/v1/ladder_pb";
import { ladders, reasonOf, withToken } from "../api/calls";
import { markRevoked, workingTokens } from "../api/eventTokens";
import { linkTo } from "../route";

export interface Session {
  ladderId: string;
  ladder: Ladder;
  isOpen: boolean;
  organiserToken?: string;
  /** The token that sees the most, if any is held. */
  viewerToken?: string;
  /** Set if this browser is signed in as that entrant. */
  tokenOf(entrant: number): string | undefined;
}

export function sessionOf(ladder: Ladder): Session {
  const held = workingTokens(ladder.id);
  const organiserToken = held.find(({ entrant }) => !entrant)?.token;
  return {
    ladderId: ladder.id,
    ladder,
    isOpen: ladder.state === LadderState.OPEN,
    organiserToken,
    viewerToken: organiserToken ?? held[0]?.token,
    tokenOf: (number) => held.find(({ entrant }) => entrant?.number === number)?.token,
  };
}

/** Fetches the ladder with each token that is held, to learn of any that the server no longer takes. */
export async function loadLadder(ladderId: string, invite: string, signal: AbortSignal): Promise<Ladder | undefined> {
  let ladder: Ladder | undefined;
  for (const { token } of workingTokens(ladderId)) {
    try {
      ({ ladder } = await ladders.getLadder({ ladderId }, withToken(token, signal)));
    } catch (error) {
      if (reasonOf(error) !== ErrorReason.BAD_TOKEN) throw error;
      markRevoked(ladderId, token);
    }
  }
  return ladder ?? (await ladders.getLadder({ ladderId, invite }, { signal })).ladder;
}

export function entrantLink(ladderId: string, entrant: number): string {
  return linkTo("ladder", ladderId, { entrant: String(entrant) });
}

export function organiserLink(ladderId: string, section = "overview"): string {
  return linkTo("ladder", ladderId, { organiser: section });
}
