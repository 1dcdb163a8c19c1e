import "./dialogs.css";
import "./seats.css";
import "./table.css";
import { ErrorReason } from "guandan/v1/errors_pb";
import { useRequest } from "../api/calls";
import { acceptTableLink, forgetToken, tabPlayer, tabToken } from "../api/tokens";
import { isOver } from "../deal/seats";
import { describeEnd } from "../deal/sentences";
import { linkTo, showAddress } from "../route";
import { Button } from "../ui/controls";
import { ConnectionBanner, LoadingOrError, MatchRefusal, Notice } from "../ui/Page";
import { words } from "../words";
import { useMessages } from "./messages";
import { RematchWatcher } from "./rematch";
import { ownSeatAt, playAs, playerChoices, useLostSeat, useUnansweredJoin } from "./sitting";
import { TableInPlay } from "./TableInPlay";
import { useTable } from "./useTable";
import { WaitingRoom } from "./WaitingRoom";

export function TablePage({ matchId, query }: { matchId: string; query: URLSearchParams }) {
  const { value: isAccepted, refusal } = useRequest(matchId, async (signal) => {
    await acceptTableLink(matchId, query);
    // Tokens leave the address bar, where they would be copied or bookmarked by mistake.
    if (!signal.aborted) showAddress(linkTo("table", matchId));
    return true;
  });
  if (refusal !== undefined) return <MatchRefusal matchId={matchId} reason={refusal} />;
  return isAccepted ? <FollowedTable key={playerChoices.value} matchId={matchId} /> : <LoadingOrError />;
}

function FollowedTable({ matchId }: { matchId: string }) {
  const t = words();
  const { table, connection } = useTable(matchId);
  const lostSeat = useLostSeat(table);
  useUnansweredJoin(matchId, table !== undefined && ownSeatAt(table) === undefined);
  useMessages(table);

  function watchWithoutToken() {
    forgetToken(matchId, tabToken(matchId) ?? "");
    playAs(matchId, undefined);
  }
  if (connection.state === "refused") {
    return (
      <MatchRefusal matchId={matchId} reason={connection.reason}>
        {connection.reason === ErrorReason.BAD_TOKEN && <Button onClick={watchWithoutToken}>{t.watch}</Button>}
      </MatchRefusal>
    );
  }
  if (connection.state === "replaced") {
    return (
      <Notice text={t.replaced}>
        <Button class="primary" onClick={() => playAs(matchId, tabPlayer(matchId))}>
          {t.playHere}
        </Button>
      </Notice>
    );
  }

  function content() {
    if (!table) return <LoadingOrError />;
    const { match, view, deal } = table;
    if (view && deal) {
      return <TableInPlay key={table.startOverCount} table={{ ...table, view, deal }} lostSeat={lostSeat} />;
    }
    if (isOver(match)) return <Notice text={describeEnd(table.history)} />;
    return <WaitingRoom table={table} lostSeat={lostSeat} />;
  }

  return (
    <>
      {content()}
      {table && isOver(table.match) && !table.match.tournamentId && <RematchWatcher table={table} />}
      <ConnectionBanner connection={connection} />
    </>
  );
}
