import type { Turn } from "./generated/guandan/v1/bot_service_pb.js";
import { ActionKind } from "./generated/guandan/v1/cards_pb.js";

/** An index into the turn's legal actions, which come weakest first with any pass last. */
export function choose({ seat, view, legalActions }: Turn): number {
  // Pass if the partner is winning the trick.
  if (view?.winningSeat === (seat + 2) % 4) {
    return legalActions.findIndex((action) => action.kind === ActionKind.PASS);
  }
  if (view === undefined || view.toBeat !== undefined) {
    return 0;
  }
  // Lead as many cards as possible along with the lowest one.
  const sizes = legalActions.map(({ cards }) => (cards.includes(view.hand[0]) ? cards.length : 0));
  return sizes.indexOf(Math.max(...sizes));
}
