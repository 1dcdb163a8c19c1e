import { ErrorReason } from "guandan/v1/errors_pb";
import { accountToken } from "../preferences";
import { Dialog } from "../ui/Dialog";
import { toastFailure } from "../ui/Toast";
import { explain, words } from "../words";
import { tokenRequest } from "./opening";

export function TokenDialog() {
  const t = words();
  const request = tokenRequest.value;
  if (!request) return null;

  function submit(event: SubmitEvent) {
    event.preventDefault();
    accountToken.value = String(new FormData(event.target as HTMLFormElement).get("token")).trim();
    request?.retry().catch(toastFailure);
  }
  function close() {
    tokenRequest.value = undefined;
  }

  return (
    <Dialog title={t.tokenNeeded} onClose={close}>
      <p>{t.tokenHelp}</p>
      {request.reason !== ErrorReason.TOKEN_REQUIRED && <b role="alert">{explain(request.reason)}</b>}
      <form class="share-link" onSubmit={submit}>
        <label class="field">
          {t.token}
          <input name="token" type="password" autocomplete="off" pattern="[\s!-~]+" required autofocus />
        </label>
        <button type="submit" class="primary">
          {t.proceed}
        </button>
      </form>
    </Dialog>
  );
}
