import "./dialogs.css";
import "./table.css";
import { useState } from "preact/hooks";
import { useRequest } from "../api/calls";
import { acceptTableLink, chooseSeat } from "../api/tokens";
import { isOver } from "../deal/seats";
import { describeEnd } from "../deal/sentences";
import { linkTo, showAddress } from "../route";
import { Button } from "../ui/controls";
import { ConnectionBanner, LoadingOrError, Notice } from "../ui/Page";
import { words } from "../words";
import { TableInPlay } from "./TableInPlay";
import { useTable } from "./useTable";
import { WaitingRoom } from "./WaitingRoom";

export function TablePage({ matchId, query }: { matchId: string; query: URLSearchParams }) {
  // `count` rises with each choice, so that choosing the same seat again opens a new stream.
  const [seatChoice, setSeatChoice] = useState<{ seat?: number; count: number }>();
  const { refusal } = useRequest(matchId, async (signal) => {
    const seat = await acceptTableLink(matchId, query);
    if (signal.aborted) return;
    // Tokens leave the address bar, where they would be copied or bookmarked by mistake.
    showAddress(linkTo("table", matchId));
    setSeatChoice({ seat, count: 0 });
  });
  if (!seatChoice) return <LoadingOrError refusal={refusal} />;

  const sit = (seat: number | undefined) => {
    chooseSeat(matchId, seat);
    setSeatChoice({ seat, count: seatChoice.count + 1 });
  };
  return <FollowedTable key={seatChoice.count} matchId={matchId} seat={seatChoice.seat} onSit={sit} />;
}

function FollowedTable({
  matchId,
  seat,
  onSit,
}: {
  matchId: string;
  seat?: number;
  onSit(seat: number | undefined): void;
}) {
  const t = words();
  const { table, connection } = useTable(matchId, seat);
  if (connection.state === "refused") return <LoadingOrError refusal={connection.reason} />;
  if (connection.state === "replaced") {
    return (
      <Notice text={t.replaced}>
        <Button class="primary" onClick={() => onSit(seat)}>
          {t.playHere}
        </Button>
      </Notice>
    );
  }

  function content() {
    if (!table) return <LoadingOrError />;
    const { match, view, deal } = table;
    if (view && deal) return <TableInPlay key={table.startOverCount} table={{ ...table, view, deal }} onSit={onSit} />;
    if (isOver(match)) return <Notice text={describeEnd(table.history)} />;
    return <WaitingRoom table={table} onSit={onSit} />;
  }

  return (
    <>
      {content()}
      <ConnectionBanner connection={connection} />
    </>
  );
}
