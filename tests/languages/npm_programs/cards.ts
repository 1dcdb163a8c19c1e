// Prints what the package says of every card, and how it reads each text of its argument.
import { formatCards, isWild, parseCards, rankOf, sortCards, SUITS, suitOf } from "guandan-client";
import { Card, Rank } from "guandan-client/v1/cards_pb";

declare const process: { argv: string[] };

function read(text: string): string | null {
  try {
    return formatCards(parseCards(text));
  } catch (error) {
    if (error instanceof SyntaxError) return null;
    throw error;
  }
}

const cards = Array.from({ length: Card.HR }, (_, index): Card => Card.HR - index);
const levels = Array.from({ length: 13 }, (_, index): Rank => Rank.TWO + index);
console.log(
  JSON.stringify({
    ranks: cards.map(rankOf),
    suits: cards.map(suitOf).map((suit) => suit && SUITS.indexOf(suit)),
    wilds: levels.map((level) => formatCards(cards.filter((card) => isWild(card, level)))),
    sorted: levels.map((level) => formatCards(sortCards(cards, level))),
    read: JSON.parse(process.argv[2]).map(read),
  }),
);
