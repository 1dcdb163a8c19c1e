/** Creating a table, and asking for an account token if the server needs one for that. */
import type { MessageInitShape } from "@bufbuild/protobuf";
import { signal } from "@preact/signals";
import { ErrorReason } from "guandan/v1/errors_pb";
import { type MatchSettingsSchema, PlayerKind, type PlayerSchema } from "guandan/v1/match_pb";
import { matches, reasonOf, withToken } from "../api/calls";
import { saveTokens } from "../api/tokens";
import { linkTo } from "../route";
import { accountToken, botStrategy, playerName } from "../storage";
import { Form } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { explain, words } from "../words";

type Settings = MessageInitShape<typeof MatchSettingsSchema>;
type Player = MessageInitShape<typeof PlayerSchema>;

export const DEFAULT_PACE_MS = 900;
const TOKEN_REFUSALS = [ErrorReason.TOKEN_REQUIRED, ErrorReason.BAD_TOKEN, ErrorReason.FORBIDDEN];

/** Set when the server wants an account token before it creates a table. `TokenDialog` then asks for one. */
const tokenRequest = signal<{ reason: ErrorReason; retry(): Promise<void> } | undefined>(undefined);

export function ownPlayer(): Player {
  return { kind: PlayerKind.PERSON, name: playerName.value.trim() || words().defaultName };
}

function botFor(seat: number): Player {
  return { kind: PlayerKind.BUILT_IN_BOT, name: words().botNames[seat], strategy: botStrategy.value };
}

/** Creates a match with the player in seat 0 as its host, and goes there. */
export async function openTable(settings: Settings, others: Player[] = []) {
  try {
    const created = await matches.createMatch(
      { settings, players: [ownPlayer(), ...others], hostSeat: 0 },
      withToken(accountToken.value),
    );
    const matchId = created.match?.id ?? "";
    saveTokens(matchId, {
      host: created.hostToken,
      guest: created.guestToken,
      player: { token: created.seatTokens[0] ?? "" },
    });
    tokenRequest.value = undefined;
    location.hash = linkTo("table", matchId);
  } catch (error) {
    const reason = reasonOf(error);
    if (!TOKEN_REFUSALS.includes(reason)) throw error;
    accountToken.value = "";
    tokenRequest.value = { reason, retry: () => openTable(settings, others) };
  }
}

export function playWithBots(settings: Settings) {
  return openTable({ ...settings, isPrivate: true }, [1, 2, 3].map(botFor));
}

export function TokenDialog() {
  const t = words();
  const request = tokenRequest.value;
  if (!request) return null;

  function submit(fields: FormData) {
    accountToken.value = String(fields.get("token")).trim();
    return request?.retry();
  }
  function close() {
    tokenRequest.value = undefined;
  }

  return (
    <Dialog title={t.tokenNeeded} onClose={close}>
      <p>{t.tokenHelp}</p>
      {request.reason !== ErrorReason.TOKEN_REQUIRED && <b role="alert">{explain(request.reason)}</b>}
      <Form class="share-link" onSubmit={submit}>
        <label class="field">
          {t.token}
          <input name="token" type="password" autocomplete="off" pattern="[\s!-~]+" required autofocus />
        </label>
        <button type="submit" class="primary">
          {t.proceed}
        </button>
      </Form>
    </Dialog>
  );
}
