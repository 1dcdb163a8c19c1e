import "./hand.css";
import type { Card, Rank } from "guandan/v1/cards_pb";
import { useRef, useState } from "preact/hooks";
import { CardFace } from "../cards/CardFace";
import type { CardCopy } from "../cards/faces";
import { Button } from "../ui/controls";
import { useKeys } from "../ui/hooks";
import { words } from "../words";
import { includes, type Stack } from "./stacks";
import type { Hand } from "./useHand";

const STACKS_IN_ONE_NARROW_ROW = 7;
const MOST_STACKS_IN_A_NARROW_ROW = 10;
/** A quick drag reports few points, so cards between them are looked for at steps of this many pixels. */
const DRAG_STEP = 6;

interface Props {
  hand: Hand;
  level: Rank;
  /** If set, the other cards are dimmed. */
  allowed?: Card[];
}

export function HandView({ hand, level, allowed }: Props) {
  const t = words();
  const { stacks, selected } = hand;
  const drag = useDragSelection(hand);
  const cursor = useCursor(hand);
  const narrow = narrowRowsOf(stacks);
  const toggle = (copies: CardCopy[]) => hand.setSelected(copies, !copies.every((copy) => includes(selected, copy)));

  return (
    <section
      class="hand"
      aria-label={t.hand}
      style={{
        "--stacks": stacks.length || 1,
        "--narrow-row": narrow.perRow,
        "--narrow-rows": narrow.shares.length || 1,
      }}
      {...drag}
    >
      {stacks.map(({ copies, group }, index) => (
        <div
          key={copies[0]?.id}
          class="stack"
          style={{ "--height": copies.length, "--narrow-share": narrow.shares[Math.floor(index / narrow.perRow)] }}
        >
          {copies.map((copy) => (
            <button
              key={copy.id}
              id={copy.id}
              type="button"
              class="held"
              aria-pressed={includes(selected, copy)}
              data-dimmed={allowed && !allowed.includes(copy.card)}
              tabIndex={copy.id === cursor.id ? 0 : -1}
              onFocus={() => cursor.moveTo(copy.id)}
              // Mouse and touch select on pointer-down, so only clicks from a key or a screen reader count here.
              onClick={(event) => event.detail === 0 && toggle([copy])}
            >
              <CardFace card={copy.card} level={level} />
            </button>
          ))}
          {group && (
            <Button class="group-label" tabIndex={-1} onClick={() => toggle(group.copies)}>
              {t.kinds[group.kind]}
            </Button>
          )}
        </div>
      ))}
    </section>
  );
}

/** How an upright phone wraps the stacks: how many go in a row, and each row's share of the hand's height. */
function narrowRowsOf(stacks: Stack[]) {
  const fewestRows = stacks.length > STACKS_IN_ONE_NARROW_ROW ? 2 : 1;
  const rows = Math.max(fewestRows, Math.ceil(stacks.length / MOST_STACKS_IN_A_NARROW_ROW));
  const perRow = Math.ceil(stacks.length / rows) || 1;
  // A label needs about as much height as a covered card, and the front card twice as much.
  const heights = stacks.map(({ copies, group }) => copies.length + (group ? 1.3 : 1));
  const tallest = Array.from({ length: rows }, (_, row) =>
    Math.max(1, ...heights.slice(row * perRow, (row + 1) * perRow)),
  );
  const total = tallest.reduce((sum, height) => sum + height);
  return { perRow, shares: tallest.map((height) => height / total) };
}

/** Pressing a card selects or deselects it, and dragging does the same to every card that the pointer crosses. */
function useDragSelection(hand: Hand) {
  const drag = useRef<{ on: boolean; x: number; y: number }>();

  function copyAt(x: number, y: number) {
    const id = document.elementFromPoint(x, y)?.closest(".held")?.id;
    return hand.stacks.flatMap((stack) => stack.copies).find((copy) => copy.id === id);
  }

  return {
    onPointerDown({ clientX: x, clientY: y, button }: PointerEvent) {
      const copy = button === 0 && copyAt(x, y);
      drag.current = copy ? { on: !includes(hand.selected, copy), x, y } : undefined;
      if (copy) hand.setSelected([copy], !includes(hand.selected, copy));
    },
    onPointerMove({ clientX: x, clientY: y, buttons }: PointerEvent) {
      if (!buttons) drag.current = undefined;
      const from = drag.current;
      if (!from) return;
      const steps = Math.ceil(Math.hypot(x - from.x, y - from.y) / DRAG_STEP);
      for (let step = 1; step <= steps; step++) {
        const copy = copyAt(from.x + ((x - from.x) * step) / steps, from.y + ((y - from.y) * step) / steps);
        if (copy) hand.setSelected([copy], from.on);
      }
      drag.current = { ...from, x, y };
    },
  };
}

/** The one card that Tab stops at, and that the arrow keys move from. */
function useCursor({ stacks }: Hand) {
  const [wanted, moveTo] = useState("");
  const column = Math.max(
    0,
    stacks.findIndex(({ copies }) => copies.some(({ id }) => id === wanted)),
  );
  const row = Math.max(0, stacks[column]?.copies.findIndex(({ id }) => id === wanted) ?? 0);

  const step = (right: number, down: number) => () => {
    const moves = document.activeElement?.matches(".held") ? 1 : 0;
    const copies = stacks.at((column + right * moves) % stacks.length)?.copies ?? [];
    const copy = copies[Math.max(0, Math.min(row + down * moves, copies.length - 1))];
    if (copy) document.getElementById(copy.id)?.focus();
  };
  useKeys({ arrowleft: step(-1, 0), arrowright: step(1, 0), arrowup: step(0, -1), arrowdown: step(0, 1) });

  return { id: stacks[column]?.copies[row]?.id, moveTo };
}
