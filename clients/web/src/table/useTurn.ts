import { type Action, ActionKind } from "guandan/v1/cards_pb";
import { ErrorReason } from "guandan/v1/errors_pb";
import { Phase } from "guandan/v1/view_pb";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useRequest } from "../api/calls";
import { cardsOf } from "../cards/faces";
import type { Hand } from "../hand/useHand";
import { autoReport } from "../storage";
import { toast } from "../ui/overlays";
import { explain, words } from "../words";
import type { Choice, DealtTable, SeatCalls } from "./useTable";

export type Turn = ReturnType<typeof useTurn>;

/** The seat's turn: the server's verdict on the selected cards, and the ways to answer. */
export function useTurn({ match, view, turn }: DealtTable, calls: SeatCalls, hand: Hand) {
  const [ambiguity, setAmbiguity] = useState<{ selectionKey: string; readings: Action[]; reports: boolean }>();
  const hints = useRef({ key: "", actions: [] as Action[], shown: 0 });
  const isTributeOrReturn = view.phase === Phase.TRIBUTE || view.phase === Phase.RETURN;
  const isOnAutoplay = Boolean(match.seats[calls.seat]?.autoplay);

  const cards = cardsOf(hand.selected);
  const choice: Choice = { cards, kind: hand.intendedAction?.kind, rank: hand.intendedAction?.rank };
  const selectionKey = `${turn} ${cards} ${choice.kind} ${choice.rank}`;
  const checked = useRequest(cards.length ? selectionKey : undefined, (signal) => calls.check(choice, signal));
  const verdict = checked.isCurrent ? checked.value : undefined;

  // The legal actions show which cards may be given, or that nothing beats the play, which counts as a hint.
  // They are not fetched for a lead, where the list is long and of no use.
  const wantsLegal = turn > 0 && (isTributeOrReturn || (view.toBeat && match.settings?.hints));
  const listed = useRequest(wantsLegal ? String(turn) : undefined, calls.legalActions);
  // The list is empty if the turn closed before the server read the request.
  const legal = listed.isCurrent && listed.value?.length ? listed.value : undefined;

  const playing = useCallWhile(selectionKey);
  const passing = useCallWhile(String(turn));
  const hinting = useCallWhile(selectionKey);
  const switching = useCallWhile(String(isOnAutoplay));

  async function send(action: Action, reports: boolean, signal: AbortSignal) {
    signal.throwIfAborted();
    passing.cancel();
    setAmbiguity(undefined);
    await calls.act(turn, { ...action, report: reports ? action.report : 0 }, signal);
  }

  return {
    isOpen: turn > 0,
    isTributeOrReturn,
    verdict,
    givableCards: isTributeOrReturn ? legal?.flatMap((action) => action.cards) : undefined,
    canOnlyPass: legal?.every((action) => action.kind === ActionKind.PASS) ?? false,
    readings: ambiguity?.selectionKey === selectionKey ? ambiguity.readings : undefined,
    chooseReading: (reading: Action) => playing.run((signal) => send(reading, ambiguity?.reports ?? true, signal)),
    dropReadings: () => setAmbiguity(undefined),
    setAutoplay: (autoplay: boolean) => switching.run((signal) => calls.setAutoplay(autoplay, signal)),

    /** Checks the cards before playing them, because a refused `Act` uses up one of the turn's tries. */
    play: (reports = autoReport.value) =>
      playing.run(async (signal) => {
        if (!cards.length) return toast(explain(ErrorReason.MALFORMED));
        const { action, refusal } = verdict?.action ? verdict : await calls.check(choice, signal);
        if (action) await send(action, reports, signal);
        else if (refusal?.reason === ErrorReason.AMBIGUOUS)
          setAmbiguity({ selectionKey, readings: refusal.readings, reports });
        else toast(explain(refusal?.reason ?? ErrorReason.UNSPECIFIED));
      }),

    async pass() {
      if (!view.toBeat) return toast(explain(isTributeOrReturn ? ErrorReason.WRONG_PHASE : ErrorReason.MUST_LEAD));
      hand.clear();
      await passing.run((signal) => calls.act(turn, { kind: ActionKind.PASS }, signal));
    },

    /** Selects the best suggestion, and on each further call the next. */
    hint: () =>
      hinting.run(async (signal) => {
        const key = `${turn} ${hand.cardsToKeep}`;
        if (hints.current.key !== key)
          hints.current = { key, actions: await calls.hints(hand.cardsToKeep, signal), shown: 0 };
        signal.throwIfAborted();
        const { actions } = hints.current;
        const action = actions[hints.current.shown++ % actions.length];
        if (action) hand.selectAction(action);
        if (action?.kind === ActionKind.PASS) toast(`${words().hint}: ${words().pass}`);
      }),
  };
}

/**
 * Runs a call that is wanted only while `key` stays the same. A new key or a new call cancels it without an error,
 * so that neither a late answer nor a retry acts on something that the player has since changed.
 */
function useCallWhile(key: string) {
  const latest = useRef<AbortController>();
  const cancel = () => latest.current?.abort();
  // biome-ignore lint/correctness/useExhaustiveDependencies: the call ends when the key changes.
  useLayoutEffect(() => cancel, [key]);

  async function run(call: (signal: AbortSignal) => Promise<unknown>) {
    cancel();
    latest.current = new AbortController();
    const { signal } = latest.current;
    try {
      await call(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }
  return { run, cancel };
}
