import "./waiting-room.css";
import { type Match, PlayerKind } from "guandan/v1/match_pb";
import { matches, withToken } from "../api/calls";
import { heldSeats, saveTokens, tokensFor, viewerToken } from "../api/tokens";
import { Avatar } from "../deal/components";
import { nameOf, SEATS, screenSideOf } from "../deal/seats";
import { NameField } from "../lobby/Lobby";
import { botFor, ownPlayer } from "../lobby/openTable";
import { Button } from "../ui/controls";
import { TopBar } from "../ui/Page";
import { words } from "../words";
import { InviteLink, TableMenu } from "./TableMenu";
import type { Table } from "./useTable";

export function WaitingRoom({ table, onSit }: { table: Table; onSit(seat: number): void }) {
  const t = words();
  const { match, seat: ownSeat } = table;
  const matchId = match.id;
  const { host } = tokensFor(matchId);
  const openSeats = SEATS.filter((seat) => !match.seats[seat]?.player);

  async function join(seat: number) {
    const { seatToken } = await matches.joinMatch(
      { matchId, seat, player: ownPlayer() },
      withToken(viewerToken(matchId)),
    );
    saveTokens(matchId, { seats: { [seat]: seatToken } });
    onSit(seat);
  }
  async function addBots(seats: number[]) {
    for (const seat of seats) await matches.joinMatch({ matchId, seat, player: botFor(seat) }, withToken(host));
  }

  return (
    <div class="room">
      <TopBar>
        <h2 class="name">{match.settings?.title || t.untitled}</h2>
        <TableMenu table={table} />
      </TopBar>
      <main class="waiting-room">
        <ul class="chairs">
          {match.seats.map(({ player }, seat) => (
            <li key={screenSideOf(seat)} class="chair" data-side={screenSideOf(seat)} data-open={!player}>
              <Avatar seat={seat} />
              <b class="name">{player ? nameOf(match, seat) : t.openSeat}</b>
              {seat === ownSeat && <span class="badge gold">{t.you}</span>}
              {player && player.kind !== PlayerKind.PERSON && <span class="badge">{t.bot}</span>}
              {!player && ownSeat === undefined && (
                <Button class="primary" onClick={() => join(seat)}>
                  {t.sitHere}
                </Button>
              )}
              {!player && host && ownSeat !== undefined && <Button onClick={() => addBots([seat])}>{t.addBot}</Button>}
            </li>
          ))}
        </ul>
        <section class="panel">
          <p>{t.waitingRoom}</p>
          {ownSeat === undefined && <NameField />}
          <InviteLink matchId={matchId} />
          {ownSeat === undefined && <RetakeSeatButtons match={match} onSit={onSit} />}
          {host && openSeats.length > 0 && (
            <Button class="primary" onClick={() => addBots(openSeats)}>
              {t.fillWithBots}
            </Button>
          )}
        </section>
      </main>
    </div>
  );
}

/** Lets a tab that is only watching take back a seat whose token this browser holds. */
export function RetakeSeatButtons({ match, onSit }: { match: Match; onSit(seat: number): void }) {
  return (
    <>
      {heldSeats(match.id).map((seat) => (
        <Button key={seat} onClick={() => onSit(seat)}>
          <span class="name">{words().returnAs(nameOf(match, seat))}</span>
        </Button>
      ))}
    </>
  );
}
