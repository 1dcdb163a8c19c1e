import { ErrorReason } from "guandan/v1/errors_pb";
import { EntrantState, VersionState } from "guandan/v1/ladder_pb";
import { ladders, withToken } from "../../api/calls";
import { Select } from "../../ui/controls";
import { useKeptSignal } from "../../ui/history";
import { QUICK_POLL_MS, ReadingStatus, usePolled } from "../../ui/requests";
import { words } from "../../words";
import { Encounters, WorstLosses } from "../Encounters";
import { EntrantBadges } from "../Standings";
import type { Session } from "../session";
import { OwnLink } from "../signIn";
import { Practice } from "./Practice";
import { Upload } from "./Upload";
import { Versions } from "./Versions";

export function EntrantPage({ session, number }: { session: Session; number: number }) {
  const t = words().entrant;
  const { ladderId } = session;
  const ownToken = session.tokenOf(number);
  const token = ownToken ?? session.viewerToken;
  const version = useKeptSignal("version", 0);
  const polled = usePolled(
    String(token),
    (signal) => ladders.getEntrant({ ladderId, entrant: number }, withToken(token, signal)),
    ({ versions }) =>
      ownToken && versions.some(({ state }) => state === VersionState.CHECKING) ? QUICK_POLL_MS : undefined,
  );
  const { entrant, versions = [], submissionsLeft = 0, practicesLeft = 0 } = polled.value ?? {};
  const status = <ReadingStatus of={polled} reasons={{ [ErrorReason.NOT_FOUND]: t.notFound }} />;
  if (!entrant) return status;

  const isEntered = entrant.state === EntrantState.ENTERED;
  const mayPlay = ownToken && session.isOpen && isEntered;
  const played = versions.filter(({ state }) => state === VersionState.ACTIVE || state === VersionState.RETIRED);
  // A newcomer's first task is to keep the link, so it comes first until there is a version.
  const isNew = versions.length === 0;
  const ownLink = ownToken && <OwnLink ladderId={ladderId} token={ownToken} entrant={number} isShown={isNew} />;
  return (
    <>
      <h2 class="entrant-name">
        {entrant.name} <EntrantBadges entrant={entrant} isOwn={Boolean(ownToken)} />
      </h2>
      {status}
      {ownToken && !mayPlay && <p class="muted">{isEntered ? t.closed : t.takenOut}</p>}
      {isNew && ownLink}
      {mayPlay && <Upload session={session} entrant={number} token={ownToken} left={submissionsLeft} isNew={isNew} />}
      {!(isNew && mayPlay) && <Versions ladderId={ladderId} versions={versions} token={token} />}
      {mayPlay && played.length > 0 && (
        <Practice ladderId={ladderId} entrant={number} token={ownToken} versions={played} left={practicesLeft} />
      )}
      {played.length > 1 && (
        <div class="row">
          <Select
            label={t.encountersOf}
            value={version}
            options={[0, ...played.map(({ number }) => number)]}
            name={(option) => (option ? t.version(option) : t.allVersions)}
          />
        </div>
      )}
      {(played.length > 0 || entrant.isAnchor) && (
        <>
          <WorstLosses session={session} entrant={number} version={version.value} />
          <section class="panel" aria-label={t.encounters}>
            <h2>{t.encounters}</h2>
            <Encounters session={session} entrant={number} version={version.value} />
          </section>
        </>
      )}
      {!isNew && ownLink}
    </>
  );
}
