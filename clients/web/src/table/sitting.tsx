/** How this tab gets a seat, goes back to one, and gives one up. */
import { signal } from "@preact/signals";
import { ErrorReason } from "guandan/v1/errors_pb";
import { AbsencePolicy, MatchState } from "guandan/v1/match_pb";
import { useLayoutEffect, useRef } from "preact/hooks";
import { isTemporary, matches, randomId, useRequest, withToken } from "../api/calls";
import { choosePlayer, type HeldPlayer, noteLeft, saveTokens, seatedPlayers, tabPlayer, tabToken } from "../api/tokens";
import { isOver } from "../deal/seats";
import { ownPlayer } from "../lobby/openTable";
import { browserStorage } from "../storage";
import { ask } from "../ui/confirmation";
import { Button } from "../ui/controls";
import { toast, toastFailure } from "../ui/overlays";
import { explain, words } from "../words";
import type { Table } from "./useTable";

/** Rises whenever this tab chooses a player, even the same one, so that the table is followed afresh. */
export const playerChoices = signal(0);

export function playAs(matchId: string, player: HeldPlayer | undefined) {
  choosePlayer(matchId, player);
  playerChoices.value++;
}

/** The seat that the page's player has, or takes at the next deal. */
export function ownSeatAt({ seat, reservedSeat }: Table): number | undefined {
  return seat ?? reservedSeat;
}

/** A request for a seat. It is stored until it is answered, since the answer holds the only copy of the seat's token. */
interface Join {
  matchId: string;
  requestId: string;
  seat: number;
  player: ReturnType<typeof ownPlayer>;
  /** A request id means the same request only from the same token. */
  token?: string;
}

/** The request that this tab is sending. */
const joining = signal<Join | undefined>(undefined);

function storedJoin(matchId: string): Join | undefined {
  return browserStorage.read(`join.${matchId}`);
}

/** While one request is unanswered, asking again only repeats it, so that nobody gets two seats. */
function requestSeat(matchId: string, seat: number) {
  const fresh = { matchId, requestId: randomId(), seat, player: ownPlayer(), token: tabToken(matchId) };
  joining.value = storedJoin(matchId) ?? fresh;
  browserStorage.write(`join.${matchId}`, joining.value);
}

export async function takeSeat(matchId: string, seat: number) {
  const t = words();
  const choices = playerChoices.value;
  const [seated] = await seatedPlayers(matchId);
  if (playerChoices.value !== choices) return;
  if (!seated) return requestSeat(matchId, seat);
  ask({ action: t.seatAnother, text: t.confirmSeatAnother(seated.name), send: async () => requestSeat(matchId, seat) });
}

/** Sends the unanswered request for a seat, also one from before a reload, until the server answers. */
export function useUnansweredJoin(matchId: string, isSeatless: boolean) {
  useLayoutEffect(() => {
    joining.value = storedJoin(matchId);
  }, [matchId]);
  const join = isSeatless && joining.value?.matchId === matchId ? joining.value : undefined;
  const { refusal } = useRequest(join?.requestId, async () => {
    if (!join) return;
    const { token, ...request } = join;
    try {
      const player = { token: (await matches.joinMatch(request, withToken(token))).seatToken };
      saveTokens(matchId, { player });
      playAs(matchId, player);
    } catch (error) {
      if (isTemporary(error)) throw error;
      toastFailure(error);
    }
    if (storedJoin(matchId)?.requestId === join.requestId) browserStorage.remove(`join.${matchId}`);
    joining.value = undefined;
  });
  // After a fault of the server's the request is not repeated until the player asks again.
  useLayoutEffect(() => {
    if (refusal !== ErrorReason.INTERNAL) return;
    toast(explain(refusal));
    joining.value = undefined;
  }, [refusal]);
}

/** The token that last asked to leave. The stream may show its seat gone before the call is answered. */
let leavingToken: string | undefined;

export function askToLeave({ match, seat }: Table) {
  const t = words();
  const hasCards = seat !== undefined && match.state !== MatchState.WAITING;
  const forfeits = match.settings?.clock?.absencePolicy === AbsencePolicy.FORFEIT;
  ask({
    action: t.leave,
    text: !hasCards ? t.confirmLeave : forfeits ? t.confirmLeaveAndForfeit : t.confirmLeaveToBot,
    async send() {
      leavingToken = tabToken(match.id);
      await matches.leaveMatch({ matchId: match.id, seat: tabPlayer(match.id)?.seat }, withToken(leavingToken));
      noteLeft(match.id);
      playAs(match.id, undefined);
    },
  });
}

/** A sentence for a player whose seat is gone, unless they gave it up on this page. */
export function useLostSeat(table: Table | undefined): string | undefined {
  const t = words();
  const last = useRef<Table>();
  if (table && ownSeatAt(table) !== undefined) last.current = table;
  if (!table || ownSeatAt(table) !== undefined || isOver(table.match)) return undefined;
  const player = tabPlayer(table.match.id);
  if (!player || player.token === leavingToken) return undefined;
  if (!last.current) return t.seatIsGone;
  const { seat, sequence } = last.current;
  const leftElsewhere = table.events.some(
    (event) =>
      event.sequence > sequence &&
      event.body.case === "seatLeft" &&
      event.body.value.seat === seat &&
      !event.body.value.wasRemoved,
  );
  return leftElsewhere ? t.seatIsGone : t.youWereRemoved;
}

/** For a tab without a seat: why it has none, and the seats of this browser that it can go back to. */
export function SeatlessNotes({ table: { match }, lostSeat }: { table: Table; lostSeat?: string }) {
  const t = words();
  const everyone = match.seats.map(({ player, nextPlayer }) => [player?.name, nextPlayer?.name]);
  const { value: seated = [] } = useRequest(JSON.stringify(everyone), (signal) => seatedPlayers(match.id, signal));
  const note = joining.value?.matchId === match.id ? t.takingSeat : lostSeat;
  return (
    <>
      {note && (
        <p class="warning" role="status">
          {note}
        </p>
      )}
      {seated.map(({ player, name }) => (
        <Button key={player.token} class="primary" onClick={() => playAs(match.id, player)}>
          <span class="name">{t.returnAs(name || t.defaultName)}</span>
        </Button>
      ))}
    </>
  );
}
