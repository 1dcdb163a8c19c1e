/** Preset messages and emotes: sending them, and showing them by the sender's seat. */
import { signal } from "@preact/signals";
import type { MessageSent } from "guandan/v1/events_pb";
import { TableMessage } from "guandan/v1/match_pb";
import { useEffect, useRef, useState } from "preact/hooks";
import { matches, withToken } from "../api/calls";
import { tabToken } from "../api/tokens";
import { Button } from "../ui/controls";
import { Dialog, toast } from "../ui/overlays";
import { words } from "../words";
import { isFriendlyAndLive } from "./seatActions";
import type { Table } from "./useTable";

const SHOWN_MS = 5000;
const EMOTES: Partial<Record<TableMessage, string>> = {
  [TableMessage.SMILE]: "🙂",
  [TableMessage.LAUGH]: "😂",
  [TableMessage.THUMBS_UP]: "👍",
  [TableMessage.SURPRISE]: "😮",
  [TableMessage.THINKING]: "🤔",
  [TableMessage.TEARS]: "😭",
};

const shown = signal<(MessageSent & { matchId: string })[]>([]);

/** Shows the messages that arrive while the page is open, but not those that it was opened with. */
export function useMessages(table: Table | undefined) {
  const shownUpTo = useRef<number>();
  useEffect(() => {
    const after = shownUpTo.current;
    shownUpTo.current = table?.sequence;
    if (!table || after === undefined) return;
    for (const { body } of table.events.filter(({ sequence }) => sequence > after)) {
      if (body.case === "messageSent") showMessage(table.match.id, body.value);
      if (body.case === "messagesSwitched") toast(words()[body.value.messagesOff ? "messagesAreOff" : "messagesAreOn"]);
    }
  }, [table]);
}

function showMessage(matchId: string, sent: MessageSent) {
  const added = { ...sent, matchId };
  shown.value = [...shown.value, added];
  setTimeout(() => {
    shown.value = shown.value.filter((other) => other !== added);
  }, SHOWN_MS);
}

/** What the seat has just said. It floats by its parent, so it moves nothing else. */
export function SpeechBubble({ matchId, seat }: { matchId: string; seat: number }) {
  const message = shown.value.findLast((sent) => sent.matchId === matchId && sent.seat === seat)?.message;
  // A newer server may have messages that this client has not heard of.
  if (!message || !words().tableMessages[message]) return null;
  return (
    <span key={message} class="speech" role="status">
      <Wording message={message} />
    </span>
  );
}

/** An emote has its words too, since a device whose fonts lack the emoji shows only a box. */
function Wording({ message }: { message: TableMessage }) {
  return (
    <>
      {EMOTES[message] && (
        <span class="emoji" aria-hidden="true">
          {EMOTES[message]}
        </span>
      )}
      {words().tableMessages[message]}
    </>
  );
}

export function MessageButton({ table: { match, seat } }: { table: Table }) {
  const t = words();
  const [isOpen, setOpen] = useState(false);
  if (seat === undefined || match.settings?.messagesOff || !isFriendlyAndLive(match)) return null;

  const all = Object.keys(t.tableMessages).map(Number).filter(Boolean) as TableMessage[];
  function button(message: TableMessage) {
    async function send() {
      await matches.sendMessage({ matchId: match.id, seat, message }, withToken(tabToken(match.id)));
      setOpen(false);
    }
    return (
      <Button key={message} onClick={send}>
        <Wording message={message} />
      </Button>
    );
  }
  return (
    <>
      <Button class="quiet say" aria-label={t.say} title={t.say} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <path d="M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3ZM8 9h8M8 12.5h5" />
        </svg>
      </Button>
      {isOpen && (
        <Dialog title={t.say} onClose={() => setOpen(false)}>
          <div class="emotes">{all.filter((message) => message in EMOTES).map(button)}</div>
          <div class="phrases">{all.filter((message) => !(message in EMOTES)).map(button)}</div>
        </Dialog>
      )}
    </>
  );
}
