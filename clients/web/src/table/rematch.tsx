/** Offering a rematch, hearing of an offer, and accepting it. */
import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { matches, withToken } from "../api/calls";
import { choosePlayer, type HeldPlayer, saveTokens, tabPlayer, tabToken } from "../api/tokens";
import { isOver } from "../deal/seats";
import { linkTo } from "../route";
import { Button } from "../ui/controls";
import { toast } from "../ui/overlays";
import { usePolled } from "../ui/requests";
import { words } from "../words";
import { hostTokenAt } from "./seatActions";
import { ownSeatAt } from "./sitting";
import type { Table } from "./useTable";

const POLL_MS = 2000;
/** The server's answer never changes once it names a rematch. */
const NEVER_MS = 2 ** 31 - 1;

/** The offer that this tab has last heard of. */
const offer = signal<{ matchId: string; rematchId: string } | undefined>(undefined);

/** Asks for an offer, since a finished match's stream has ended, and tells a player who has not accepted it yet. */
function useOffer(matchId: string, isPlayer: boolean): string | undefined {
  const { value: rematchId } = usePolled(
    matchId,
    async (signal) => (await matches.getMatch({ matchId }, withToken(tabToken(matchId), signal))).rematchId,
    (rematchId) => (rematchId ? NEVER_MS : POLL_MS),
  );
  useEffect(() => {
    if (!rematchId) return;
    offer.value = { matchId, rematchId };
    if (isPlayer && !tabPlayer(rematchId)) toast(words().rematchOffered);
  }, [matchId, rematchId, isPlayer]);
  return rematchId;
}

/** Listens for an offer while a finished table is shown, even with its result closed. */
export function RematchWatcher({ table }: { table: Table }) {
  useOffer(table.match.id, ownSeatAt(table) !== undefined);
  return null;
}

/** For a player who has gone on to the replay: the way back to the result, where an offer is accepted. */
export function RematchLink({ matchId }: { matchId: string }) {
  if (!useOffer(matchId, true)) return null;
  return (
    <a class="badge gold rematch-link" href={linkTo("table", matchId)}>
      {words().rematch}
    </a>
  );
}

/** Calls `Rematch` as one of the old match's players or as its host, and keeps the tokens of the new match. */
export async function joinRematch(matchId: string, player: HeldPlayer | undefined, host?: string): Promise<string> {
  let rematchId = "";
  for (const token of new Set([player?.token, host])) {
    if (!token) continue;
    const { match, seatToken, guestToken, hostToken } = await matches.rematch({ matchId }, withToken(token));
    rematchId = match?.id ?? "";
    // An account has no seat token, and plays on with its own.
    const next = token === player?.token ? (seatToken ? { token: seatToken } : player) : undefined;
    saveTokens(rematchId, { host: hostToken, guest: guestToken, player: next });
    if (next) choosePlayer(rematchId, next);
  }
  return rematchId;
}

export function RematchButton({ table }: { table: Table }) {
  const t = words();
  // Someone who was waiting for the next deal has a seat in the rematch too.
  const [match, seat] = [table.match, ownSeatAt(table)];
  const rematchId = offer.value?.matchId === match.id ? offer.value.rematchId : undefined;
  const host = hostTokenAt(table);
  if (match.tournamentId || !isOver(match)) return null;
  if (seat === undefined && !host) {
    return rematchId && !match.settings?.isPrivate ? (
      <a class="button" href={linkTo("table", rematchId)}>
        {t.watchRematch}
      </a>
    ) : null;
  }
  async function rematch() {
    const player = seat === undefined ? undefined : tabPlayer(match.id);
    location.hash = linkTo("table", await joinRematch(match.id, player, host));
  }
  // Two players often click at the same moment, so the offer changes the label but not what a click does.
  return (
    <Button class="primary" onClick={rematch}>
      {rematchId ? t.acceptRematch : t.rematch}
    </Button>
  );
}
