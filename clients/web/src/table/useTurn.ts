import { type Action, ActionKind } from "guandan/v1/cards_pb";
import { ErrorReason } from "guandan/v1/errors_pb";
import { Phase } from "guandan/v1/view_pb";
import { useRef, useState } from "preact/hooks";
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
  const [ambiguity, setAmbiguity] = useState<{ turn: number; readings: Action[]; reports: boolean }>();
  const hints = useRef({ turn: 0, actions: [] as Action[], shown: 0 });
  const isTributeOrReturn = view.phase === Phase.TRIBUTE || view.phase === Phase.RETURN;

  const cards = cardsOf(hand.selected);
  const choice: Choice = { cards, kind: hand.intendedAction?.kind, rank: hand.intendedAction?.rank };
  const selectionKey = cards.length ? `${turn} ${cards} ${choice.kind} ${choice.rank}` : undefined;
  const verdict = useRequest(selectionKey, (signal) => calls.check(choice, signal));

  // The legal actions show which cards may be given, or that nothing beats the play, which counts as a hint.
  // They are not fetched for a lead, where the list is long and of no use.
  const wantsLegal = turn > 0 && (isTributeOrReturn || (view.toBeat && match.settings?.hints));
  const listed = useRequest(wantsLegal ? String(turn) : undefined, calls.legalActions);
  const legal = listed.isCurrent ? listed.value : undefined;

  async function send(action: Action, reports: boolean) {
    setAmbiguity(undefined);
    await calls.act(turn, { ...action, report: reports ? action.report : 0 });
  }

  return {
    isOpen: turn > 0,
    isTributeOrReturn,
    verdict: verdict.value,
    givableCards: isTributeOrReturn ? legal?.flatMap((action) => action.cards) : undefined,
    canOnlyPass: legal?.every((action) => action.kind === ActionKind.PASS) ?? false,
    readings: ambiguity?.turn === turn ? ambiguity.readings : undefined,
    chooseReading: (reading: Action) => send(reading, ambiguity?.reports ?? true),
    dropReadings: () => setAmbiguity(undefined),

    /** Checks the cards before playing them, because a refused `Act` uses up one of the turn's tries. */
    async play(reports = autoReport.value) {
      if (!cards.length) return toast(explain(ErrorReason.MALFORMED));
      const { action, refusal } = await calls.check(choice);
      if (action) await send(action, reports);
      else if (refusal?.reason === ErrorReason.AMBIGUOUS) setAmbiguity({ turn, readings: refusal.readings, reports });
      else toast(explain(refusal?.reason ?? ErrorReason.UNSPECIFIED));
    },

    async pass() {
      if (!view.toBeat) return toast(explain(isTributeOrReturn ? ErrorReason.WRONG_PHASE : ErrorReason.MUST_LEAD));
      hand.clear();
      await calls.act(turn, { kind: ActionKind.PASS });
    },

    /** Selects the best suggestion, and on each further call the next. */
    async hint() {
      if (hints.current.turn !== turn) hints.current = { turn, actions: await calls.hints(), shown: 0 };
      const { actions } = hints.current;
      const action = actions[hints.current.shown++ % actions.length];
      if (action) hand.selectAction(action);
      if (action?.kind === ActionKind.PASS) toast(`${words().hint}: ${words().pass}`);
    },
  };
}
