import "./dialogs.css";
import "./table.css";
import { useState } from "preact/hooks";
import { arriveAt, chooseSeat } from "../api/tickets";
import { useAnswer } from "../api/useAnswer";
import { isOver } from "../deal/seats";
import { linkTo, showAddress } from "../route";
import { Button } from "../ui/Button";
import { ConnectionBanner, Notice, Pending } from "../ui/Page";
import { words } from "../words";
import { Room } from "./Room";
import { useTable } from "./useTable";
import { WaitingRoom } from "./WaitingRoom";

export function TablePage({ matchId, query }: { matchId: string; query: URLSearchParams }) {
  const [sitting, setSitting] = useState<{ seat?: number; count: number }>();
  const { refusal } = useAnswer(matchId, async (signal) => {
    const seat = await arriveAt(matchId, query);
    if (signal.aborted) return;
    // Tokens leave the address bar, where they would be copied or bookmarked by mistake.
    showAddress(linkTo("table", matchId));
    setSitting({ seat, count: 0 });
  });
  if (!sitting) return <Pending refusal={refusal} />;

  const sit = (seat: number | undefined) => {
    chooseSeat(matchId, seat);
    setSitting({ seat, count: sitting.count + 1 });
  };
  return <Sitting key={sitting.count} matchId={matchId} seat={sitting.seat} onSit={sit} />;
}

function Sitting({ matchId, seat, onSit }: { matchId: string; seat?: number; onSit(seat: number | undefined): void }) {
  const t = words();
  const { table, connection } = useTable(matchId, seat);
  if (connection.state === "refused") return <Pending refusal={connection.reason} />;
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
    if (!table) return <Pending />;
    const { match, view, deal } = table;
    if (view && deal) return <Room key={table.startsOver} table={{ ...table, view, deal }} onSit={onSit} />;
    if (isOver(match)) return <Notice text={t.endReasons[match.outcome?.reason ?? 0]} />;
    return <WaitingRoom table={table} onSit={onSit} />;
  }

  return (
    <>
      {content()}
      <ConnectionBanner connection={connection} />
    </>
  );
}
