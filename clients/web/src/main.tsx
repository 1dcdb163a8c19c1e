import "./ui/ui.css";
import { render } from "preact";
import { LadderPage } from "./ladder/LadderPage";
import { Lobby } from "./lobby/Lobby";
import { NewTable } from "./lobby/NewTable";
import { TokenDialog } from "./lobby/openTable";
import { ReplayPage } from "./replay/ReplayPage";
import { type Route, route } from "./route";
import { TablePage } from "./table/TablePage";
import { TournamentPage } from "./tournament/TournamentPage";
import { Confirmation } from "./ui/confirmation";
import { Toast } from "./ui/overlays";

function App() {
  const { page, id, visit } = route.value;
  // A ladder keeps its heading and its tabs while the visitor moves between its pages.
  return (
    <>
      <CurrentPage key={page === "ladder" ? id : visit} {...route.value} />
      <TokenDialog />
      <Confirmation />
      <Toast />
    </>
  );
}

function CurrentPage({ page, id, query, visit }: Route) {
  switch (page) {
    case "new":
      return <NewTable />;
    case "table":
      return <TablePage matchId={id} query={query} />;
    case "replay":
      return <ReplayPage matchId={id} query={query} />;
    case "tournament":
      return <TournamentPage tournamentId={id} query={query} />;
    case "ladder":
      return <LadderPage ladderId={id} query={query} visit={visit} />;
    default:
      return <Lobby />;
  }
}

render(<App />, document.body);
