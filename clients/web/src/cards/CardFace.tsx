import "./cards.css";
import { Card, Rank } from "guandan/v1/cards_pb";
import { words } from "../words";
import { Figure, Jester, SuitSymbol } from "./art";
import { copiesOf, isWild, rankLabel, rankOf, suitOf } from "./faces";

export function CardFace({ card, level }: { card: Card; level?: Rank }) {
  const t = words();
  const [rank, suit] = [rankOf(card), suitOf(card)];
  const mark = isWild(card, level) ? "wild" : rank === level ? "level" : undefined;
  const name = suit ? t.cardName(t.suits[suit], rankLabel(rank)) : t.jokers[rank === Rank.BIG_JOKER ? "big" : "small"];
  return (
    <span
      class="card"
      role="img"
      aria-label={mark ? `${name}, ${t.marks[mark]}` : name}
      data-card={Card[card]}
      data-suit={suit}
      data-mark={mark}
    >
      {suit ? (
        <span class="index">
          <b data-wide={rank === Rank.TEN}>{rankLabel(rank)}</b>
          <SuitSymbol suit={suit} />
        </span>
      ) : (
        <span class="joker-index">{t.jokerIndex[rank === Rank.BIG_JOKER ? "big" : "small"]}</span>
      )}
      <span class="figure">{suit ? <Figure rank={rank} suit={suit} /> : <Jester />}</span>
      {mark && <span class="mark">{mark === "wild" ? t.wildMark : t.levelMark}</span>}
    </span>
  );
}

/** Cards side by side, overlapping. */
export function Fan({ cards, level }: { cards: Card[]; level?: Rank }) {
  return (
    <span class="fan">
      {copiesOf(cards).map(({ id, card }) => (
        <CardFace key={id} card={card} level={level} />
      ))}
    </span>
  );
}
