import "./ui/ui.css";
import { render } from "preact";
import { Lobby } from "./lobby/Lobby";
import { NewTable } from "./lobby/NewTable";
import { TokenDialog } from "./lobby/openTable";
import { ReplayPage } from "./replay/ReplayPage";
import { type Route, route } from "./route";
import { TablePage } from "./table/TablePage";
import { TournamentPage } from "./tournament/TournamentPage";
import { Toast } from "./ui/overlays";

function App() {
  return (
    <>
      <CurrentPage key={route.value.visit} {...route.value} />
      <TokenDialog />
      <Toast />
    </>
  );
}

function CurrentPage({ page, id, query }: Route) {
  switch (page) {
    case "new":
      return <NewTable />;
    case "table":
      return <TablePage matchId={id} query={query} />;
    case "replay":
      return <ReplayPage matchId={id} sequence={Number(query.get("at"))} />;
    case "tournament":
      return <TournamentPage tournamentId={id} />;
    default:
      return <Lobby />;
  }
}

render(<App />, document.body);
