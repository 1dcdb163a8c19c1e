import { Rank } from "guandan/v1/cards_pb";
import type { Suit } from "./faces";

const SUIT_PATHS: Record<Suit, string> = {
  spades:
    "M50 2C38 24 8 40 8 61c0 21 26 27 38 10-1 13-5 21-13 27h34c-8-6-12-14-13-27 12 17 38 11 38-10C92 40 62 24 50 2z",
  hearts: "M50 96C38 74 4 56 4 30 4 3 41-3 50 26 59-3 96 3 96 30 96 56 62 74 50 96z",
  clubs: "M46 56 35 40a22 22 0 1 1 30 0l-3 4a22 22 0 1 1-8 27c1 13 5 21 13 27H33c8-6 12-14 13-27a22 22 0 1 1-8-27z",
  diamonds: "M50 0Q67 28 90 50 67 72 50 100 33 72 10 50 33 28 50 0z",
};

export function SuitSymbol({ suit }: { suit: Suit }) {
  return (
    <svg class="pip" viewBox="0 0 100 100" aria-hidden="true">
      <path d={SUIT_PATHS[suit]} />
    </svg>
  );
}

const HEADWEAR: Partial<Record<Rank, { cloth: string; gold: string }>> = {
  [Rank.JACK]: {
    cloth: "M26 38C18 16 56 8 73 25l1 13z",
    gold: "M25 34h50v8H25zM62 30C62 12 76 3 92 5 88 20 77 29 62 30z",
  },
  [Rank.QUEEN]: {
    cloth: "M30 38C18 56 28 66 16 80h68C72 66 82 56 70 38z",
    gold: "M29 41 22 19l17 10L50 8l11 21 17-10-7 22q-21-8-42 0z",
  },
  [Rank.KING]: { cloth: "M30 34C26 8 74 8 70 34z", gold: "M27 41 21 12l15 15 10-13V3h8v11l10 13 15-15-6 29z" },
};

/** A jack, queen or king. Other ranks show a large suit symbol instead. */
export function Figure({ rank, suit }: { rank: Rank; suit: Suit }) {
  const headwear = HEADWEAR[rank];
  if (!headwear) return <SuitSymbol suit={suit} />;
  return (
    <svg class="portrait" viewBox="0 0 100 100" aria-hidden="true">
      <path d={headwear.cloth} />
      <path d="M8 100C10 82 26 74 50 72c24 2 40 10 42 28z" />
      <path class="gold" d="m26 76 24-6 24 6-10 24H36z" />
      <Face />
      {rank === Rank.KING && <path d="M32 55q6 9 18 4 12 5 18-4 0 19-18 26-18-7-18-26z" />}
      <path class="gold" d={headwear.gold} />
      <path d={SUIT_PATHS[suit]} transform="translate(42 82) scale(.16)" />
    </svg>
  );
}

export function Jester() {
  return (
    <svg class="portrait" viewBox="0 0 100 100" aria-hidden="true">
      <path d="m32 66-20 20 20-3 2 15 16-11 16 11 2-15 20 3-20-20z" />
      <Face />
      <path d="M30 42C28 28 18 26 8 36 8 14 30 12 40 27 40 16 44 9 50 6c6 3 10 10 10 21 10-15 32-13 32 9-10-10-20-8-22 6z" />
      <path class="gold" d="M29 37h42v6H29zM8 34a5 5 0 1 0 .1 0zM92 34a5 5 0 1 0 .1 0zM50 1a5 5 0 1 0 .1 0z" />
    </svg>
  );
}

function Face() {
  return (
    <>
      <path class="skin" d="M32 37h36v16c0 26-36 26-36 0z" />
      <path class="features" d="M39 51q3-3 6 0m10 0q3-3 6 0M44 62q6 5 12 0" />
    </>
  );
}
