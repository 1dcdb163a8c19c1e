import "./waiting-room.css";
import type { Match } from "guandan/v1/match_pb";
import { useRequest } from "../api/calls";
import { seatedPlayers, tabPlayer, tokensFor } from "../api/tokens";
import { Avatar } from "../deal/components";
import { nameOf, SEATS, screenSideOf } from "../deal/seats";
import { BotField, NameField } from "../lobby/Lobby";
import { Button } from "../ui/controls";
import { TopBar } from "../ui/Page";
import { words } from "../words";
import { MessageButton, SpeechBubble } from "./messages";
import { joinRematch } from "./rematch";
import { Occupant, SeatButtons } from "./Seats";
import { hostTokenAt, seatBots } from "./seatActions";
import { playAs, SeatlessNotes } from "./sitting";
import { InviteLink, TableMenu } from "./TableMenu";
import type { Table } from "./useTable";

export function WaitingRoom({ table, lostSeat }: { table: Table; lostSeat?: string }) {
  const t = words();
  const { match } = table;
  const emptySeats = SEATS.filter((seat) => !match.seats[seat]?.player);
  const awaited = SEATS.filter((seat) => match.seats[seat]?.isAwaited).map((seat) => nameOf(match, seat));
  const isSeatless = table.seat === undefined;
  return (
    <div class="room">
      <TopBar>
        <h2 class="name">{match.settings?.title || t.untitled}</h2>
        <MessageButton table={table} />
        <TableMenu table={table} />
      </TopBar>
      <main class="waiting-room">
        <ul class="chairs">
          {match.seats.map(({ player }, seat) => (
            <li key={screenSideOf(seat)} class="chair" data-side={screenSideOf(seat)} data-open={!player}>
              <Avatar seat={seat} />
              <Occupant table={table} seat={seat} />
              <SeatButtons table={table} seat={seat} />
              <SpeechBubble matchId={match.id} seat={seat} />
            </li>
          ))}
        </ul>
        <section class="panel">
          {isSeatless && <SeatlessNotes table={table} lostSeat={lostSeat} />}
          {isSeatless && awaited.length > 0 && <AcceptRematchButton match={match} />}
          {!lostSeat && <p>{awaited.length ? t.awaitingRematch(awaited) : t.waitingRoom}</p>}
          {isSeatless && emptySeats.length > 0 ? <NameField /> : <InviteLink matchId={match.id} />}
          {hostTokenAt(table) && emptySeats.length > 0 && (
            <div class="fill-with-bots">
              <BotField />
              <Button class="primary" onClick={() => seatBots(table, emptySeats)}>
                {t.fillWithBots}
              </Button>
            </div>
          )}
        </section>
      </main>
    </div>
  );
}

/** For someone who left the old table before the offer, and has been sent the new one's link. */
function AcceptRematchButton({ match: { id, rematchOf } }: { match: Match }) {
  const { value: [seated] = [] } = useRequest(rematchOf, (signal) => seatedPlayers(rematchOf, signal));
  if (!seated || tokensFor(id).players.length > 0) return null;
  const accept = async () => playAs(id, tabPlayer(await joinRematch(rematchOf, seated.player)));
  return (
    <Button class="primary" onClick={accept}>
      {words().acceptRematch}
    </Button>
  );
}
