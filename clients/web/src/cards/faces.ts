/** What is printed on a card, and its two copies. Only the server compares cards. */
import { Card } from "guandan/v1/cards_pb";

export { isWild, rankLabel, rankOf, SUITS, type Suit, suitOf } from "guandan-client";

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
