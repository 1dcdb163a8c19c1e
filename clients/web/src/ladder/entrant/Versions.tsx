import { type Version, VersionState } from "guandan/v1/ladder_pb";
import { Button } from "../../ui/controls";
import { useKeptSignal } from "../../ui/history";
import { CallForm } from "../../ui/requests";
import { fileSize, localTime, signed, words } from "../../words";
import { Output } from "../Encounters";
import { download } from "../files";
import { colourOf, HistoryPlot, historyOf } from "../plots";
import { fetchVersion } from "./transfer";

const VERSIONS_AT_FIRST = 5;
const PLOTTED_AT_FIRST = 3;
const BADGES: Partial<Record<VersionState, string>> = { [VersionState.ACTIVE]: "gold", [VersionState.REJECTED]: "red" };

interface Props {
  ladderId: string;
  token: string | undefined;
}

export function Versions({ ladderId, versions, token }: Props & { versions: Version[] }) {
  const t = words();
  const showsAll = useKeptSignal("showsAllVersions", false);
  const shown = versions.filter(
    ({ state }, index) => showsAll.value || index < VERSIONS_AT_FIRST || state === VersionState.ACTIVE,
  );
  return (
    <section class="panel" aria-label={t.entrant.versions}>
      <h2>{t.entrant.versions}</h2>
      {versions.length === 0 && <p class="muted">{t.ladder.noBot}</p>}
      <ol class="lines versions" aria-live="polite">
        {shown.map((version) => (
          <VersionRow
            key={version.number}
            ladderId={ladderId}
            token={token}
            version={version}
            isNewest={version === versions[0]}
          />
        ))}
      </ol>
      {shown.length < versions.length && (
        <Button
          onClick={() => {
            showsAll.value = true;
          }}
        >
          {t.ladder.showAll(versions.length)}
        </Button>
      )}
      <History versions={versions.filter((version) => historyOf(version).length > 0)} />
    </section>
  );
}

function VersionRow({ ladderId, token, version, isNewest }: Props & { version: Version; isNewest: boolean }) {
  const { ladder, entrant: t } = words();
  const { number, state, rating, fileName, report } = version;
  const facts = [localTime(version.submitTime), fileName, fileName && fileSize(Number(version.size))];
  return (
    <li>
      <div class="row">
        <div class="grows">
          <p>
            <b>{t.version(number)}</b> <span class={`badge ${BADGES[state] ?? ""}`}>{t.versionStates[state]}</span>
          </p>
          {rating && (
            <p>
              Elo <b>{signed(rating.elo)}</b>{" "}
              <span class="muted scores">
                ({signed(rating.low)} … {signed(rating.high)})
              </span>{" "}
              <span class="muted scores">{ladder.encounterCount(version.encounters)}</span>
            </p>
          )}
          <small class="muted">{facts.filter(Boolean).join(" · ")}</small>
        </div>
        {fileName && (
          <CallForm
            action={t.download}
            class=""
            send={async () => download(fileName, await fetchVersion(ladderId, version, token))}
          />
        )}
      </div>
      {report && (
        <details open={isNewest}>
          <summary>{t.whyRejected}</summary>
          <Output text={report} />
        </details>
      )}
    </li>
  );
}

function History({ versions }: { versions: Version[] }) {
  const t = words();
  const choices = useKeptSignal<Record<number, boolean>>("plotted", {});
  if (versions.length === 0) return null;
  const plotted = versions.filter(({ number }, index) => choices.value[number] ?? index < PLOTTED_AT_FIRST);
  return (
    <>
      <header>
        <h2>{t.entrant.history}</h2>
        <div class="row">
          {versions.map((version) => (
            <Button
              key={version.number}
              aria-pressed={plotted.includes(version)}
              onClick={() => {
                choices.value = { ...choices.value, [version.number]: !plotted.includes(version) };
              }}
            >
              <span aria-hidden="true" style={{ color: colourOf(version) }}>
                ●
              </span>
              {t.ladder.shortVersion(version.number)}
            </Button>
          ))}
        </div>
      </header>
      <HistoryPlot versions={plotted} />
    </>
  );
}
