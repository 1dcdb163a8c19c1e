import type { Action, Card, Rank } from "guandan/v1/cards_pb";
import { useEffect, useState } from "preact/hooks";
import { useRequest } from "../api/calls";
import { type CardCopy, cardsOf, isWild, rankOf } from "../cards/faces";
import { sortOrder, tabStorage } from "../storage";
import type { SeatCalls } from "../table/useTable";
import { copiesFor, distinctFlushes, identifyCopies, includes, layOut, pick, without } from "./stacks";

interface HandState {
  dealNumber: number;
  held: CardCopy[];
  groups: CardCopy[][];
  selected: CardCopy[];
  /** What the selected cards are to be played as, if a hint or the straight-flush finder selected them. */
  intendedAction?: Action;
}

export type Hand = ReturnType<typeof useHand>;

/** Brings the state up to date with the cards that the server says are in the hand. */
function withCards(before: HandState | undefined, dealNumber: number, cards: Card[]): HandState {
  if (before?.dealNumber !== dealNumber)
    return { dealNumber, held: identifyCopies([], cards), groups: [], selected: [] };
  if (String(cardsOf(before.held)) === String(cards)) return before;
  // Of two identical cards, the one that left is the selected one or, if the server played it, the loose one.
  const unselected = without([...before.groups.flat(), ...before.held], before.selected);
  const held = identifyCopies([...unselected, ...before.selected], cards);
  const groups = before.groups.map((group) => group.filter((copy) => includes(held, copy)));
  return { dealNumber, held, groups: groups.filter((group) => group.length), selected: [] };
}

/** The hand as the player has arranged and selected it. The groups survive a reload. */
export function useHand(calls: SeatCalls, dealNumber: number, cards: Card[], level: Rank) {
  const storageKey = `hand.${calls.matchId}.${calls.seat}`;
  const [stored, store] = useState(() => tabStorage.read<HandState>(storageKey));
  const state = withCards(stored, dealNumber, cards);
  const { held, groups, selected, intendedAction } = state;
  useEffect(() => {
    store((latest) => withCards(latest, dealNumber, cards));
  }, [dealNumber, cards]);
  useEffect(
    () => tabStorage.write(storageKey, { ...stored, selected: [], intendedAction: undefined }),
    [storageKey, stored],
  );

  const grouped = cardsOf(groups.flat());
  const arrangementKey = cards.length ? `${level} ${cards} ${grouped}` : undefined;
  const arrangement = useRequest(arrangementKey, (signal) => calls.arrange(grouped, signal));
  const stacks = layOut(held, groups, (sortOrder.value === "combination" && arrangement.value?.groups) || []);
  const isGrouped = selected.length > 0 && selected.every((copy) => includes(groups.flat(), copy));
  const ungroupedFirst = stacks.toReversed().flatMap((stack) => stack.copies);
  // The server treats all kept cards alike, so the combinations give way in the ranks that the player has grouped.
  const combined = cardsOf(stacks.flatMap(({ copies, group }) => (group?.kind ? copies : [])));
  const cardsToKeep = [...grouped, ...combined.filter((card) => !grouped.map(rankOf).includes(rankOf(card)))];

  // A drag makes several changes between two renders, so each starts from the latest state.
  function change(changes: (latest: HandState) => Partial<HandState>) {
    store((before) => {
      const latest = withCards(before, dealNumber, cards);
      return { ...latest, intendedAction: undefined, ...changes(latest) };
    });
  }

  function setSelected(copies: CardCopy[], on: boolean) {
    change((latest) => ({ selected: [...without(latest.selected, copies), ...(on ? copies : [])] }));
  }

  return {
    stacks,
    selected,
    intendedAction,
    isGrouped,
    /** The cards that a hint should leave in their stacks if it can. */
    cardsToKeep,
    flushes: distinctFlushes((arrangement.isCurrent && arrangement.value?.straightFlushes) || []),
    setSelected,
    clear: () => change(() => ({ selected: [] })),

    selectAction(action: Action) {
      change(() => ({
        selected: copiesFor(action, stacks, level),
        intendedAction: action.cards.length ? action : undefined,
      }));
    },

    /** Selects one more card of these ranks, wilds last. If all are selected already, it deselects them. */
    selectNext(ranks: Rank[]) {
      const all = ungroupedFirst.filter(({ card }) => ranks.includes(rankOf(card)));
      change((latest) => {
        const free = without(all, latest.selected);
        const next = free.find(({ card }) => !isWild(card, level)) ?? free[0];
        return { selected: next ? [...latest.selected, next] : without(latest.selected, all) };
      });
    },

    /** Makes the selection a group, or undoes the groups that it is in. */
    toggleGroup() {
      const others = isGrouped
        ? groups.filter((group) => !group.some((copy) => includes(selected, copy)))
        : groups.map((group) => without(group, selected));
      const inOrder = pick(intendedAction?.cards ?? [], selected);
      const made = isGrouped ? [] : inOrder.length === selected.length ? inOrder : pick(cards, selected);
      change(() => ({ groups: [...others, made].filter((group) => group.length), selected: [] }));
    },
  };
}
