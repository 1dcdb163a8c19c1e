/** Lays a hand out in stacks. The order of ranks comes with the hand, and the combinations from `ArrangeHand`. */
import { type Action, ActionKind, type Card, type Rank } from "guandan/v1/cards_pb";
import { type CardCopy, cardsOf, copiesOf, isWild, rankOf, suitOf } from "../cards/faces";

export interface Stack {
  copies: CardCopy[];
  /** What the stack is part of: a combination, or a group that the player made, which has no kind. */
  group?: { kind: ActionKind; copies: CardCopy[] };
}

const TALLEST_STACK = 6;

/** The copies in `from` that match `cards`. Of two identical cards it takes the first, and it skips missing ones. */
export function pick(cards: Card[], from: CardCopy[]): CardCopy[] {
  const rest = [...from];
  return cards.flatMap((card) => {
    const index = rest.findIndex((copy) => copy.card === card);
    return index < 0 ? [] : rest.splice(index, 1);
  });
}

export function includes(copies: CardCopy[], { id }: CardCopy) {
  return copies.some((copy) => copy.id === id);
}

export function without(copies: CardCopy[], removed: CardCopy[]): CardCopy[] {
  return copies.filter((copy) => !includes(removed, copy));
}

/** Gives ids to the cards of a changed hand. If one of two identical cards left, the one that comes first in `held` stays. */
export function identifyCopies(held: CardCopy[], hand: Card[]): CardCopy[] {
  return copiesOf(hand).map((copy) => {
    const isOnlyCopy = hand.indexOf(copy.card) === hand.lastIndexOf(copy.card);
    return (isOnlyCopy && pick([copy.card], held)[0]) || copy;
  });
}

/** The player's groups, then the combinations that are still whole, then the rest by rank, strongest first. */
export function layOut(held: CardCopy[], groups: CardCopy[][], combinations: Action[]): Stack[] {
  const stacks = groups.flatMap((copies) => splitIntoStacks(copies, { kind: ActionKind.UNSPECIFIED, copies }));
  let rest = without(held, groups.flat());
  for (const { kind, cards } of combinations) {
    const copies = pick(cards, rest);
    // Singles, pairs and triples look the same in their ranks' stacks.
    if (copies.length < cards.length || cards.length <= 3) continue;
    stacks.push(...splitIntoStacks(copies, { kind, copies }));
    rest = without(rest, copies);
  }
  const ranks = [...new Set(rest.map(({ card }) => rankOf(card)))].reverse();
  return [...stacks, ...ranks.flatMap((rank) => splitIntoStacks(rest.filter(({ card }) => rankOf(card) === rank)))];
}

/**
 * The copies to select for an action: loose ones if they are enough, or else a whole group that makes the same play,
 * or else as few grouped ones as will do.
 */
export function copiesFor(action: Action, stacks: Stack[], level: Rank): CardCopy[] {
  const looseFirst = stacks.toReversed();
  const loose = pick(
    action.cards,
    looseFirst.flatMap(({ copies, group }) => (group ? [] : copies)),
  );
  if (loose.length === action.cards.length) return loose;
  const whole = looseFirst.find(({ group }) => group && isSamePlay(action, cardsOf(group.copies), level));
  return (
    whole?.group?.copies ??
    pick(
      action.cards,
      looseFirst.flatMap(({ copies }) => copies),
    )
  );
}

/** Whether `cards` differ from an action's only in suits that do not matter to it. */
function isSamePlay(action: Action, cards: Card[], level: Rank) {
  const isRun = action.kind === ActionKind.STRAIGHT || action.kind === ActionKind.STRAIGHT_FLUSH;
  function shapeOf(played: Card[]) {
    const naturals = played.filter((card) => !isWild(card, level));
    const suits = new Set(naturals.map(suitOf));
    return String([played.length, isRun && suits.size === 1 && [...suits], naturals.map(rankOf).toSorted()]);
  }
  return shapeOf(cards) === shapeOf(action.cards);
}

/** Of the straight flushes that the same cards make, only the highest, which the server lists last. */
export function distinctFlushes(flushes: Action[]): Action[] {
  return [...new Map(flushes.map((flush) => [String(flush.cards.toSorted()), flush])).values()];
}

function splitIntoStacks(copies: CardCopy[], group?: Stack["group"]): Stack[] {
  const count = Math.ceil(copies.length / TALLEST_STACK);
  const height = Math.ceil(copies.length / count);
  return Array.from({ length: count }, (_, index) => ({
    copies: copies.slice(index * height, (index + 1) * height),
    group,
  }));
}
