import { useSignal } from "@preact/signals";
import type { Job } from "guandan/v1/ladder_pb";
import type { GetQueueResponse, ImportRosterResponse } from "guandan/v1/ladder_service_pb";
import { useState } from "preact/hooks";
import { ladders, SITE_URL, withToken } from "../../api/calls";
import { linkTo } from "../../route";
import { ConfirmButton } from "../../ui/confirmation";
import { Button, ShareLink, TextField } from "../../ui/controls";
import { CallForm, InputError, ReadingStatus, usePolled } from "../../ui/requests";
import { localTime, words } from "../../words";
import { Opponents } from "../Encounters";
import { bytesOf, downloadCsv, FilePicker } from "../files";
import type { Session } from "../session";

const QUEUE_POLL_MS = 5000;
/** A request holds at most 256 KiB. */
const LARGEST_ROSTER_KB = 250;

export function Overview({ session }: { session: Session }) {
  const t = words().organiser;
  const { ladderId, organiserToken, isOpen } = session;
  const queue = usePolled(
    "",
    (signal) => ladders.getQueue({ ladderId }, withToken(organiserToken, signal)),
    () => QUEUE_POLL_MS,
  );
  async function exportGrades() {
    const { csv } = await ladders.exportGrades({ ladderId }, withToken(organiserToken));
    downloadCsv(`grades-${ladderId}.csv`, csv);
  }
  return (
    <>
      <ReadingStatus of={queue} />
      <div class="two-columns">
        <div>
          {isOpen && queue.value && <Invitation session={session} invite={queue.value.invite} />}
          {isOpen && <Roster session={session} />}
          <section class="panel" aria-label={t.grades}>
            <h2>{t.grades}</h2>
            <CallForm action={t.downloadGrades} class="" send={exportGrades}>
              <p class="muted">{t.gradesHelp}</p>
            </CallForm>
          </section>
        </div>
        <div>{queue.value && <Work queue={queue.value} />}</div>
      </div>
    </>
  );
}

function Invitation({ session: { ladderId, organiserToken }, invite }: { session: Session; invite: string }) {
  const t = words().organiser;
  const replace = (turnOff: boolean) => () => ladders.replaceInvite({ ladderId, turnOff }, withToken(organiserToken));
  return (
    <section class="panel" aria-label={t.invitation}>
      <h2>{t.invitation}</h2>
      {invite ? (
        <>
          <ShareLink label={t.invitationHelp} link={linkTo("ladder", ladderId, { invite })} />
          <div class="row">
            <ConfirmButton action={t.replaceInvite} text={t.replaceInviteHelp} send={replace(false)} />
            <ConfirmButton action={t.turnOffInvite} text={t.turnOffInviteHelp} send={replace(true)} />
          </div>
        </>
      ) : (
        <CallForm action={t.turnOnInvite} class="" send={replace(false)}>
          <p class="muted">{t.inviteIsOff}</p>
        </CallForm>
      )}
    </section>
  );
}

function Roster({ session: { ladderId, organiserToken } }: { session: Session }) {
  const t = words().organiser;
  const [file, setFile] = useState<File>();
  const [imported, setImported] = useState<ImportRosterResponse>();
  const nameColumn = useSignal("");
  const downloadLinks = ({ linksCsv }: ImportRosterResponse) => downloadCsv(`links-${ladderId}.csv`, linksCsv);

  async function importRoster() {
    if (!file) return;
    if (/\.(xlsx?|ods|numbers|et)$/i.test(file.name)) throw new InputError(t.rosterIsNoCsv);
    if (file.size > LARGEST_ROSTER_KB * 2 ** 10) throw new InputError(t.rosterTooLarge(LARGEST_ROSTER_KB));
    const request = { ladderId, nameColumn: nameColumn.value.trim(), siteUrl: SITE_URL.replace(/\/$/, "") };
    const roster = await bytesOf(file);
    const response = await ladders.importRoster({ ...request, roster }, withToken(organiserToken));
    setImported(response);
    setFile(undefined);
    downloadLinks(response);
  }

  return (
    <section class="panel" aria-label={t.roster}>
      <h2>{t.roster}</h2>
      <CallForm action={t.importRoster} class="" disabled={!file} send={importRoster}>
        <p class="muted">{t.rosterHelp}</p>
        <FilePicker label={t.chooseRoster} accept=".csv,.tsv,.txt" file={file} onChoose={setFile} />
        <TextField label={t.nameColumn} value={nameColumn} placeholder={t.nameColumnDefault} />
      </CallForm>
      {imported && (
        <div class="warning row" role="status">
          <p>{t.imported(imported.added)}</p>
          <Button onClick={() => downloadLinks(imported)}>{t.downloadLinks}</Button>
        </div>
      )}
    </section>
  );
}

function Work({ queue: { runners, jobs } }: { queue: GetQueueResponse }) {
  const t = words().organiser;
  return (
    <>
      <section class="panel" aria-label={t.runners}>
        <h2>{t.runners}</h2>
        {runners.length === 0 && <p class="muted">{t.noRunners}</p>}
        <ul class="lines">
          {runners.map(({ name, cores, seenTime }) => (
            <li key={name} class="row">
              <b class="grows">{name}</b>
              <span class="muted">{t.runnerFacts(cores, localTime(seenTime))}</span>
            </li>
          ))}
        </ul>
      </section>
      <section class="panel" aria-label={t.queue}>
        <h2>{t.queue}</h2>
        {jobs.length === 0 && <p class="muted">{t.emptyQueue}</p>}
        <ol class="lines">{jobs.map(jobRow)}</ol>
      </section>
    </>
  );
}

function jobRow({ work, runner, failures, queueTime }: Job) {
  const { ladder, organiser: t } = words();
  return (
    <li key={work.case === "check" ? `${work.value.entrant} ${work.value.version}` : work.value?.number} class="row">
      <div class="grows">
        <p>
          {work.case === "check" && `${work.value.name} ${ladder.shortVersion(work.value.version)}`}
          {work.case === "encounter" && <Opponents encounter={work.value} order={[0, 1]} />}{" "}
          <span class="badge">{work.case === "encounter" ? ladder.encounterKinds[work.value.kind] : t.check}</span>
        </p>
        <small class="muted">{runner ? t.heldBy(runner) : t.waitingSince(localTime(queueTime))}</small>
      </div>
      {failures > 0 && <span class="badge red">{t.failures(failures)}</span>}
    </li>
  );
}
