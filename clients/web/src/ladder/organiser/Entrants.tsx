import { Role } from "guandan/v1/account_service_pb";
import { type Entrant, EntrantState } from "guandan/v1/ladder_pb";
import { ladders, withToken } from "../../api/calls";
import { ConfirmButton } from "../../ui/confirmation";
import { ReadingStatus, usePolled } from "../../ui/requests";
import { words } from "../../words";
import { useNameSearch } from "../nameSearch";
import { EntrantBadges } from "../Standings";
import { entrantLink, type Session } from "../session";
import { ReplaceTokenButton } from "./Tokens";

export function Entrants({ session }: { session: Session }) {
  const t = words().organiser;
  const { ladderId, organiserToken } = session;
  const polled = usePolled("", (signal) => ladders.getLadderStandings({ ladderId }, withToken(organiserToken, signal)));
  const search = useNameSearch(polled.value?.entrants.filter(({ isAnchor }) => !isAnchor) ?? [], ({ name }) => name);
  return (
    <section class="panel" aria-label={t.sections.entrants}>
      <h2>{t.sections.entrants}</h2>
      <ReadingStatus of={polled} />
      {search.field}
      <ul class="lines">
        {search.rows.map((entrant) => (
          <EntrantRow key={entrant.number} session={session} entrant={entrant} />
        ))}
      </ul>
      {polled.value && search.footer}
    </section>
  );
}

function EntrantRow({ session, entrant }: { session: Session; entrant: Entrant }) {
  const { ladder, organiser: t } = words();
  const { ladderId, organiserToken, isOpen } = session;
  const { number, name, state, activeVersion } = entrant;
  const change = (action: string, text: string, to: EntrantState) => (
    <ConfirmButton
      action={action}
      text={isOpen ? text : `${text} ${t.afterClosing}`}
      takesReason
      send={(reason) =>
        ladders.setEntrantState({ ladderId, entrant: number, state: to, reason }, withToken(organiserToken))
      }
    />
  );
  return (
    <li class="row">
      <span class="grows">
        <a href={entrantLink(ladderId, number)}>{name}</a>{" "}
        <small class="muted">{activeVersion ? ladder.shortVersion(activeVersion) : ladder.noBot}</small>{" "}
        <EntrantBadges entrant={entrant} />
      </span>
      <div class="row">
        {state === EntrantState.ENTERED
          ? change(t.withdraw, t.withdrawHelp(name), EntrantState.WITHDRAWN)
          : isOpen && change(t.reinstate, t.reinstateHelp(name), EntrantState.ENTERED)}
        {state !== EntrantState.DISQUALIFIED && change(t.disqualify, t.disqualifyHelp(name), EntrantState.DISQUALIFIED)}
        <ReplaceTokenButton
          session={session}
          holder={Role.ENTRANT}
          entrant={number}
          action={t.replaceLink}
          text={t.replaceLinkHelp(name)}
        />
      </div>
    </li>
  );
}
