import {
  ConnectError,
  type ConnectionState,
  type ErrorReason,
  randomId,
  reasonOf,
  type StreamEnd,
  StreamEndReason,
  type WatchOptions,
} from "guandan-client";
import { tabStorage } from "../storage";

export type Connection =
  { state: ConnectionState | "connecting" | "finished" | "replaced" } | { state: "refused"; reason: ErrorReason };

interface Follower<Message> {
  watch(options: WatchOptions): AsyncIterable<Message>;
  onMessage(message: Message): void;
  onConnection(connection: Connection): void;
}

/** Runs one of the package's watchers as an effect. Call the returned function to stop. */
export function follow<Message extends { end?: StreamEnd }>({ watch, onMessage, onConnection }: Follower<Message>) {
  const following = new AbortController();
  const { signal } = following;

  async function read() {
    let end: StreamEnd | undefined;
    for await (const message of watch({ signal, onConnection: (state) => onConnection({ state }) })) {
      if (signal.aborted) return;
      onMessage(message);
      end = message.end;
    }
    if (!signal.aborted) onConnection({ state: end?.reason === StreamEndReason.REPLACED ? "replaced" : "finished" });
  }

  read().catch((error) => {
    onConnection({ state: "refused", reason: reasonOf(error) });
    // Any other error is a fault of this page.
    if (!(error instanceof ConnectError)) throw error;
  });
  return () => following.abort();
}

/** The browser dropped this tab to save memory, and has loaded it again by itself. */
let isRestored = "wasDiscarded" in document && document.wasDiscarded === true;

/** Tells a new stream from the player's others. A restored tab goes on as the old one, so it takes no seat back. */
export function tabIdentity(matchId: string): { clientId: string; isReconnect: boolean } {
  const earlier = isRestored ? tabStorage.read<string>(`client.${matchId}`) : undefined;
  const clientId = earlier ?? randomId();
  isRestored = false;
  tabStorage.write(`client.${matchId}`, clientId);
  return { clientId, isReconnect: earlier !== undefined };
}
