import { ErrorReason } from "guandan/v1/errors_pb";
import { VersionState } from "guandan/v1/ladder_pb";
import { useEffect, useState } from "preact/hooks";
import STARTER from "../../../../python/guandan/client/starter.py?raw";
import { isTemporary } from "../../api/calls";
import { tabStorage } from "../../storage";
import { Button } from "../../ui/controls";
import { toast } from "../../ui/overlays";
import { Failure, InputError, ignoreSecondClick, useCall } from "../../ui/requests";
import { percent, words } from "../../words";
import { download, FilePicker } from "../files";
import type { Session } from "../session";
import { Submission } from "./transfer";

const STARTER_NAME = "my_bot.py";

interface Props {
  session: Session;
  entrant: number;
  token: string;
  /** The submissions that the daily limit still allows. */
  left: number;
  isNew: boolean;
}

export function Upload({ session: { ladderId, ladder }, entrant, token, left, isNew }: Props) {
  const { tryAgain, entrant: t } = words();
  const { submissionMb = 0, submissionsPerDay = 0 } = ladder.settings ?? {};
  const [submission, setSubmission] = useState<Submission>();
  const [tried, setTried] = useState<Submission>();
  const [progress, setProgress] = useState(0);
  const call = useCall();
  const problem = submission && problemWith(submission.file, submissionMb);
  const error = submission && submission === tried ? call.error : undefined;

  useEffect(() => {
    if (!call.isBusy) return;
    const askBeforeLeaving = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", askBeforeLeaving);
    return () => removeEventListener("beforeunload", askBeforeLeaving);
  }, [call.isBusy]);

  function submit(chosen: Submission) {
    return call.run(async () => {
      setSubmission(chosen);
      setTried(chosen);
      if (problemWith(chosen.file, submissionMb)) return;
      const version = await chosen.submit(ladderId, token, setProgress);
      setSubmission(undefined);
      if (version) toast((version.state === VersionState.ACTIVE ? t.playsAgain : t.submitted)(version.number));
    });
  }

  return (
    <section class="panel" aria-label={t.submitTitle}>
      <header>
        <h2>{t.submitTitle}</h2>
        <span class={left ? "muted" : "failure"}>{t.submissionsLeft(left, submissionsPerDay)}</span>
      </header>
      <form
        class="call-form"
        onSubmit={(event) => {
          event.preventDefault();
          if (submission) void submit(submission);
        }}
      >
        <FilePicker
          label={t.chooseBot(submissionMb)}
          accept=".py,.zip"
          file={submission?.file}
          disabled={call.isBusy}
          onChoose={(file) => setSubmission(new Submission(file))}
        />
        <button
          type="submit"
          class="primary"
          disabled={!submission || Boolean(problem)}
          aria-busy={call.isBusy}
          onClick={ignoreSecondClick}
        >
          {call.isBusy
            ? t.uploading(percent(progress))
            : error !== undefined && isTemporary(error)
              ? tryAgain
              : t.submit}
        </button>
        {call.isBusy && <progress aria-label={t.submitTitle} value={progress} />}
        <Failure
          error={problem ? new InputError(problem) : error}
          reasons={left ? {} : { [ErrorReason.LIMIT_REACHED]: t.noSubmissionsLeft }}
        />
      </form>
      <Starter
        draftKey={`draft.${ladderId}.${entrant}`}
        isShown={isNew}
        isBusy={call.isBusy}
        onSubmit={(code) => submit(new Submission(new File([code], STARTER_NAME)))}
      />
    </section>
  );
}

function problemWith({ name, size }: File, limitMb: number): string | undefined {
  const t = words().entrant;
  if (!/\.(py|zip)$/i.test(name)) return t.wrongKind;
  if (size === 0) return t.emptyFile;
  return size > limitMb * 2 ** 20 ? t.tooLarge(limitMb) : undefined;
}

interface StarterProps {
  /** Where the tab keeps the edited code, so that a visit to a replay does not lose it. */
  draftKey: string;
  isShown: boolean;
  isBusy: boolean;
  onSubmit(code: string): void;
}

function Starter({ draftKey, isShown, isBusy, onSubmit }: StarterProps) {
  const t = words().entrant;
  const [code, setCode] = useState(tabStorage.read<string>(draftKey) || STARTER);
  function edit(edited: string) {
    setCode(edited);
    tabStorage.write(draftKey, edited);
  }
  return (
    <details open={isShown}>
      <summary>{t.starter}</summary>
      <form
        class="call-form"
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit(code);
        }}
      >
        <label class="field">
          {t.starterHelp}
          <textarea
            class="output"
            rows={15}
            wrap="off"
            spellcheck={false}
            autocapitalize="off"
            autocorrect="off"
            value={code}
            onInput={(event) => edit(event.currentTarget.value)}
          />
        </label>
        <div class="row">
          <button type="submit" aria-busy={isBusy} onClick={ignoreSecondClick}>
            {t.submitCode}
          </button>
          <Button onClick={() => download(STARTER_NAME, [code])}>{t.downloadStarter(STARTER_NAME)}</Button>
        </div>
      </form>
    </details>
  );
}
