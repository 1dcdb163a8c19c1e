import { ErrorReason } from "guandan/v1/errors_pb";
import type { ComponentChildren } from "preact";
import { useRequest } from "../api/calls";
import type { Connection } from "../api/follow";
import { canStillSee } from "../api/tokens";
import { language } from "../storage";
import { explain, words } from "../words";
import { Button } from "./controls";

/** A page that scrolls. */
export function Page({ children }: { children: ComponentChildren }) {
  return (
    <>
      <TopBar />
      <main class="page">{children}</main>
    </>
  );
}

/** A page with one message, a link to the lobby and any further buttons. */
export function Notice({ text, children }: { text: string; children?: ComponentChildren }) {
  return (
    <Page>
      <section class="panel notice">
        <p role="status">{text}</p>
        <div class="buttons">
          <a class="button" href="#/">
            {words().lobby}
          </a>
          {children}
        </div>
      </section>
    </Page>
  );
}

/** Says that the page is loading or, given a `refusal`, why it could not be loaded. */
export function LoadingOrError({ refusal, children }: { refusal?: ErrorReason; children?: ComponentChildren }) {
  const t = words();
  if (refusal === undefined) {
    return (
      <Page>
        <p class="notice muted loading">{t.loading}</p>
      </Page>
    );
  }
  return (
    <Notice text={explain(refusal)}>
      <button type="button" onClick={() => location.reload()}>
        {t.tryAgain}
      </button>
      {children}
    </Notice>
  );
}

/** Why a table or replay does not open. A deleted match's tokens are refused just as revoked ones are. */
export function MatchRefusal(props: { matchId: string; reason: ErrorReason; children?: ComponentChildren }) {
  const { matchId, reason, children } = props;
  const isBadToken = reason === ErrorReason.BAD_TOKEN;
  const { value: isThere, refusal } = useRequest(isBadToken ? matchId : undefined, () => canStillSee(matchId));
  if (isBadToken && isThere === undefined) return <LoadingOrError refusal={refusal} />;
  if (isThere === false) return <Notice text={words().tableIsGone} />;
  return <LoadingOrError refusal={reason}>{children}</LoadingOrError>;
}

export function ConnectionBanner({ connection }: { connection: Connection }) {
  if (connection.state !== "reconnecting") return null;
  return (
    <div class="toast" role="status">
      {words().reconnecting}
    </div>
  );
}

export function TopBar({ children }: { children?: ComponentChildren }) {
  const t = words();
  function switchLanguage() {
    language.value = language.value === "zh" ? "en" : "zh";
  }
  return (
    <header class="top-bar">
      <a class="brand" href="#/" aria-label={t.lobby}>
        <img src="icon.svg" alt="" />
        <span>{t.title}</span>
      </a>
      {children}
      <Button class="quiet language" onClick={switchLanguage}>
        {t.otherLanguage}
      </Button>
    </header>
  );
}
