import type { Card } from "guandan/v1/cards_pb";
import type { Event, Transfer } from "guandan/v1/events_pb";
import { matches, withToken } from "../api/calls";
import { type EventLink, eventToken } from "../api/eventTokens";
import { viewerToken } from "../api/tokens";
import { cardsOf, copiesOf, rankOf } from "../cards/faces";
import { applyEvent, cardsIn, type Deal } from "../deal/deal";
import { pick, without } from "../hand/stacks";

export interface Step {
  event: Event;
  deal: Deal;
}

/** Events that are drawn as part of the step before them. */
const PART_OF_PREVIOUS_STEP = ["wentOut", "trickEnded"];

export async function loadReplay(matchId: string, playedIn: EventLink, signal: AbortSignal) {
  const options = withToken(viewerToken(matchId) ?? eventToken(playedIn), signal);
  const { snapshot } = await matches.getMatch({ matchId }, options);
  const events: Event[] = [];
  let pageToken = "";
  do {
    const page = await matches.listEvents({ matchId, pageToken }, options);
    events.push(...page.events);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return { match: snapshot?.match, steps: stepsOf(events) };
}

function stepsOf(events: Event[]): Step[] {
  const steps: Step[] = [];
  for (const event of events) {
    const last = steps.at(-1);
    const deal = applyEvent(last?.deal, event);
    if (!deal || deal === last?.deal) continue;
    if (last && PART_OF_PREVIOUS_STEP.includes(event.body.case ?? "")) last.deal = deal;
    else steps.push({ event, deal });
  }
  return steps;
}

/** What a seat holds at this point of the deal, weakest first. Empty while the hands are secret. */
export function handOf(seat: number, deal: Deal): Card[] {
  let hand = deal.start.hands[seat]?.cards ?? [];
  if (hand.length === 0) return hand;
  for (const tribute of deal.tributes) hand = exchange(hand, seat, tribute, hand.length);
  for (const returned of deal.returns) hand = exchange(hand, seat, returned, 0);
  return remove(hand, cardsIn(deal.moves.filter((move) => move.seat === seat)));
}

/** A card that arrives joins its rank, or else goes to `usualPlace`. */
function exchange(hand: Card[], seat: number, { giver, receiver, card }: Transfer, usualPlace: number): Card[] {
  if (seat === giver) return remove(hand, [card]);
  if (seat !== receiver) return hand;
  const place = hand.findIndex((held) => rankOf(held) === rankOf(card));
  return hand.toSpliced(place < 0 ? usualPlace : place, 0, card);
}

function remove(hand: Card[], cards: Card[]): Card[] {
  const copies = copiesOf(hand);
  return cardsOf(without(copies, pick(cards, copies)));
}
