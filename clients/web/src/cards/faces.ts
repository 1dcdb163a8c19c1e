/** What is printed on a card. Only the server compares cards. */
import { Card, Rank } from "guandan/v1/cards_pb";

export const SUITS = ["spades", "hearts", "clubs", "diamonds"] as const;
export type Suit = (typeof SUITS)[number];

export function rankOf(card: Card): Rank {
  if (card === Card.SB) return Rank.SMALL_JOKER;
  if (card === Card.HR) return Rank.BIG_JOKER;
  return Rank.TWO + Math.floor((card - Card.S2) / SUITS.length);
}

export function suitOf(card: Card): Suit | undefined {
  return card < Card.SB ? SUITS[(card - Card.S2) % SUITS.length] : undefined;
}

export function isWild(card: Card, level: Rank | undefined) {
  return rankOf(card) === level && suitOf(card) === "hearts";
}

/** The rank as printed in a card's corner: "2" to "10", "J", "Q", "K" or "A". */
export function rankLabel(rank: Rank): string {
  return ["J", "Q", "K", "A"][rank - Rank.JACK] ?? String(rank);
}

/** One physical card. Two decks hold each card twice, and `id` tells the two copies apart. */
export interface CardCopy {
  id: string;
  card: Card;
}

export function copiesOf(cards: Card[]): CardCopy[] {
  return cards.map((card, index) => ({ id: `${Card[card]}.${cards.indexOf(card) === index ? 0 : 1}`, card }));
}

export function cardsOf(copies: CardCopy[]): Card[] {
  return copies.map(({ card }) => card);
}
