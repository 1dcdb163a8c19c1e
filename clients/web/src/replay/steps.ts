import type { Card } from "guandan/v1/cards_pb";
import type { Event, Transfer } from "guandan/v1/events_pb";
import { sortCards } from "guandan-client";
import { matches, withToken } from "../api/calls";
import { eventOf, eventToken } from "../api/eventTokens";
import { acceptInvitation, viewerToken } from "../api/tokens";
import { cardsOf, copiesOf } from "../cards/faces";
import { awaitedGivers, cardsIn, type Deal } from "../deal/deal";
import { EMPTY_HISTORY, type History, type Notice, record } from "../deal/history";
import { pick, without } from "../hand/stacks";

export interface Step {
  event: Event;
  deal: Deal;
  history: History;
  /** What has happened at the table since the step before. */
  notices: Notice[];
}

/** Events that are drawn as part of the step before them. */
const PART_OF_PREVIOUS_STEP = ["wentOut", "trickEnded"];

export async function loadReplay(matchId: string, link: URLSearchParams, signal: AbortSignal) {
  await acceptInvitation(matchId, link);
  const options = asViewer(matchId, link, signal);
  const { snapshot } = await matches.getMatch({ matchId }, options);
  const events: Event[] = [];
  let pageToken = "";
  do {
    const page = await matches.listEvents({ matchId, pageToken }, options);
    events.push(...page.events);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return { match: snapshot?.match, ...stepsOf(events) };
}

export function loadReview(matchId: string, link: URLSearchParams, dealNumber: number, signal: AbortSignal) {
  return matches.reviewDeal({ matchId, dealNumber }, asViewer(matchId, link, signal));
}

function asViewer(matchId: string, link: URLSearchParams, signal: AbortSignal) {
  return withToken(viewerToken(matchId) ?? eventToken(eventOf(link)), signal);
}

/** The steps of the deal that `step` belongs to. */
export function stepsOfDeal(steps: Step[], step: Step): Step[] {
  return steps.filter(({ deal }) => deal.start === step.deal.start);
}

function stepsOf(events: Event[]): { steps: Step[]; history: History } {
  const steps: Step[] = [];
  let history = EMPTY_HISTORY;
  for (const event of events) {
    const before = history;
    history = record(before, event);
    const { deal } = history;
    if (!deal) continue;
    const last = steps.at(-1);
    const step = { event, deal, history, notices: history.notices.slice(last?.history.notices.length) };
    const kind = event.body.case ?? "";
    const isNotice = history.notices !== before.notices;
    // Seats change between two deals, and the new players belong with the new cards.
    if (isNotice && deal.end) continue;
    // The last tribute or return to be chosen is shown at once, in the next step.
    if (kind === "cardChosen" && awaitedGivers(deal).length === 0) continue;
    const continuesNotice = isNotice && last?.history === before && last.event === last.notices[0]?.event;
    if (last && (continuesNotice || PART_OF_PREVIOUS_STEP.includes(kind))) {
      Object.assign(last, { deal, history, notices: [...last.notices, ...step.notices] });
    } else if (isNotice || deal !== before.deal || kind === "matchEnded") {
      steps.push(step);
    }
  }
  return { steps, history };
}

/** What a seat holds at this point of the deal, weakest first. Empty while the hands are secret. */
export function handOf(seat: number, deal: Deal): Card[] {
  let hand = deal.start.hands[seat]?.cards ?? [];
  if (hand.length === 0) return hand;
  for (const transfer of [...deal.tributes, ...deal.returns]) hand = exchange(hand, seat, transfer);
  return sortCards(remove(hand, cardsIn(deal.moves.filter((move) => move.seat === seat))), deal.start.level);
}

function exchange(hand: Card[], seat: number, { giver, receiver, card }: Transfer): Card[] {
  if (seat === giver) return remove(hand, [card]);
  return seat === receiver ? [...hand, card] : hand;
}

function remove(hand: Card[], cards: Card[]): Card[] {
  const copies = copiesOf(hand);
  return cardsOf(without(copies, pick(cards, copies)));
}
