/** What is printed on a card, and the order of cards. Only the server judges combinations. */
import { Card, Rank } from "./generated/guandan/v1/cards_pb.js";

export const SUITS = ["spades", "hearts", "clubs", "diamonds"] as const;
export type Suit = (typeof SUITS)[number];

const LEVEL_POWER = 15;
const SUIT_SYMBOLS = { spades: "♠", hearts: "♥", clubs: "♣", diamonds: "♦" };

export function rankOf(card: Card): Rank {
  if (card === Card.SB) return Rank.SMALL_JOKER;
  if (card === Card.HR) return Rank.BIG_JOKER;
  return Rank.TWO + Math.floor((card - Card.S2) / SUITS.length);
}

/** Undefined for a joker. */
export function suitOf(card: Card): Suit | undefined {
  return card < Card.SB ? SUITS[(card - Card.S2) % SUITS.length] : undefined;
}

/** Whether it is the wild card (逢人配), which is the heart of the level's rank. */
export function isWild(card: Card, level: Rank | undefined): boolean {
  return rankOf(card) === level && suitOf(card) === "hearts";
}

/** Orders ranks outside a run: 2 to 14 at face value, 15 for the level's rank, and 16 and 17 for the jokers. */
function power(rank: Rank, level: Rank): number {
  if (rank === level) return LEVEL_POWER;
  return rank >= Rank.SMALL_JOKER ? rank + 1 : rank;
}

/** A copy with the weakest first, and within a rank in the order of `SUITS`. */
export function sortCards(cards: readonly Card[], level: Rank): Card[] {
  return [...cards].sort((a, b) => power(rankOf(a), level) - power(rankOf(b), level) || a - b);
}

/** The rank as printed in a card's corner: "2" to "10", "J", "Q", "K", "A", "joker" or "JOKER". */
export function rankLabel(rank: Rank): string {
  return ["J", "Q", "K", "A", "joker", "JOKER"][rank - Rank.JACK] ?? String(rank);
}

/** For people, such as "♠10" or "JOKER". */
export function cardLabel(card: Card): string {
  const suit = suitOf(card);
  return (suit ? SUIT_SYMBOLS[suit] : "") + rankLabel(rankOf(card));
}

/** The text of match logs and of the Python engine, such as "ST H3 HR". */
export function formatCards(cards: readonly Card[]): string {
  return cards.map((card) => Card[card]).join(" ");
}

const SUIT_SPELLINGS = ["S|♠|♤|黑桃", "H|♥|♡|红桃|红心", "C|♣|♧|梅花|草花", "D|♦|♢|方块|方片"];
/** A byte-order mark, the variation selectors that follow a suit typed as an emoji, and a zero-width space. */
const INVISIBLE = /\ufeff|\ufe0e|\ufe0f|\u200b/g;

function cardsBySpelling(): Map<string, Card> {
  const cards = new Map(Object.entries({ SB: Card.SB, 小王: Card.SB, HR: Card.HR, 大王: Card.HR }));
  for (let card = Card.S2; card < Card.SB; card++) {
    for (const suit of SUIT_SPELLINGS[(card - Card.S2) % SUITS.length]?.split("|") ?? []) {
      for (const rank of [Card[card].slice(1), rankLabel(rankOf(card))])
        cards.set(suit + rank, card).set(rank + suit, card);
    }
  }
  return cards;
}

let spellings: Map<string, Card> | undefined;

/** Reads cards in either case, suit or rank first, with or without separators. Throws a `SyntaxError` for other text. */
export function parseCards(text: string): Card[] {
  spellings ??= cardsBySpelling();
  const cards: Card[] = [];
  const plain = text.normalize("NFKC").replace(INVISIBLE, "").toUpperCase();
  for (const word of plain.split(/[\s,;、]+/)) {
    for (let at = 0; at < word.length; ) {
      const spelling = [4, 3, 2].map((length) => word.slice(at, at + length)).find((start) => spellings?.has(start));
      if (!spelling) {
        throw new SyntaxError(
          `"${word.slice(0, 24)}" is not a card: write a suit and a rank, such as S3, HT, SB or HR`,
        );
      }
      cards.push(spellings.get(spelling) as Card);
      at += spelling.length;
    }
  }
  return cards;
}
