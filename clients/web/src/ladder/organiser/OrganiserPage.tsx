import { TextField } from "../../ui/controls";
import { useKeptSignal } from "../../ui/history";
import { words } from "../../words";
import { Encounters } from "../Encounters";
import { organiserLink, type Session } from "../session";
import { OwnLink } from "../signIn";
import { ActionRecord } from "./ActionRecord";
import { Entrants } from "./Entrants";
import { Overview } from "./Overview";
import { Settings } from "./Settings";
import { Tokens } from "./Tokens";

export function OrganiserPage({ session, section }: { session: Session; section: string }) {
  const t = words().organiser;
  if (!session.organiserToken) return <p class="panel">{t.signInFirst}</p>;
  return (
    <>
      <nav class="row sections" aria-label={t.title}>
        {Object.entries(t.sections).map(([key, title]) => (
          <a
            key={key}
            class="button"
            href={organiserLink(session.ladderId, key)}
            aria-current={key === section ? "page" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      <Section session={session} section={section} token={session.organiserToken} />
    </>
  );
}

function Section({ session, section, token }: { session: Session; section: string; token: string }) {
  switch (section) {
    case "entrants":
      return <Entrants session={session} />;
    case "encounters":
      return <AllEncounters session={session} />;
    case "settings":
      return <Settings session={session} />;
    case "tokens":
      return <Tokens session={session} />;
    case "record":
      return <ActionRecord session={session} />;
    default:
      return (
        <>
          <Overview session={session} />
          <OwnLink ladderId={session.ladderId} token={token} />
        </>
      );
  }
}

function AllEncounters({ session }: { session: Session }) {
  const t = words().organiser;
  const number = useKeptSignal("number", "");
  return (
    <section class="panel" aria-label={t.sections.encounters}>
      <h2>{t.sections.encounters}</h2>
      <p class="muted">{t.encountersHelp}</p>
      <TextField type="search" label={t.findEncounter} value={number} maxLength={9} />
      <Encounters session={session} number={Number(number.value.normalize("NFKC").replace(/\D/g, ""))} />
    </section>
  );
}
