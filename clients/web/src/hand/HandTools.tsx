import { type Action, Rank } from "guandan/v1/cards_pb";
import type { ComponentChildren } from "preact";
import { SuitSymbol } from "../cards/art";
import { isWild, SUITS, suitOf } from "../cards/faces";
import { sortOrder } from "../storage";
import { Button } from "../ui/controls";
import { useKeys } from "../ui/hooks";
import { words } from "../words";
import type { Hand } from "./useHand";

const RANK_KEYS = [..."23456789tjqka"];

export function HandTools({ hand, level, children }: { hand: Hand; level: Rank; children: ComponentChildren }) {
  const t = words();
  const otherOrder = sortOrder.value === "rank" ? "combination" : "rank";

  function switchOrder() {
    sortOrder.value = otherOrder;
  }
  function selectNextOf(flushes: Action[]) {
    const next = flushes[(flushes.indexOf(hand.intendedAction as Action) + 1) % flushes.length];
    if (next) hand.selectAction(next);
  }

  useKeys({
    ...Object.fromEntries(RANK_KEYS.map((key, index) => [key, () => hand.selectNext([Rank.TWO + index])])),
    w: () => hand.selectNext([Rank.SMALL_JOKER, Rank.BIG_JOKER]),
    s: switchOrder,
    g: hand.toggleGroup,
    f: () => selectNextOf(hand.flushes),
    escape: hand.clear,
  });

  return (
    <div class="hand-tools">
      <Button disabled={!hand.flushes.length} onClick={() => selectNextOf(hand.flushes)}>
        {t.flushes}
      </Button>
      {SUITS.map((suit) => {
        const flushes = hand.flushes.filter(({ cards }) =>
          cards.some((card) => suitOf(card) === suit && !isWild(card, level)),
        );
        return (
          <Button
            key={suit}
            aria-label={`${t.flushes}: ${t.suits[suit]}`}
            data-suit={suit}
            disabled={!flushes.length}
            onClick={() => selectNextOf(flushes)}
          >
            <SuitSymbol suit={suit} />
          </Button>
        );
      })}
      {children}
      <Button onClick={switchOrder}>{t.sortBy[otherOrder]}</Button>
      <Button disabled={!hand.selected.length} onClick={hand.toggleGroup}>
        {hand.isGrouped ? t.ungroup : t.group}
      </Button>
      <Button disabled={!hand.selected.length} onClick={hand.clear}>
        {t.clear}
      </Button>
    </div>
  );
}
