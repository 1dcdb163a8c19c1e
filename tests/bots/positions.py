"""Positions spelt as text, and deals between strategies."""

import random
from collections import Counter

from guandan.bots import STRATEGIES
from guandan.engine import Match, Position, format_cards, parse_cards
from guandan.engine.cards import DECK, LEVELS
from guandan.engine.events import WentOut
from tests.engine.tables import HOUSE, play, random_move, random_rules


def turn(hand, *, others=(27, 27, 27), moves="", rules=HOUSE, level="2"):
    """Seat 0's view after `moves`, such as "S9, pass", by the seats just before it.

    `others` says how many cards seats 1, 2 and 3 have left by then. Which cards does not matter to the view.
    """
    made = [move.strip() for move in moves.split(",") if move]
    hands = [list(parse_cards(hand)), [], [], []]
    leader = -len(made) % 4
    for offset, move in enumerate(made):
        hands[(leader + offset) % 4] += () if move == "pass" else parse_cards(move)
    stock = list((Counter(DECK) - Counter(card for cards in hands for card in cards)).elements())
    for seat, left in enumerate(others, 1):
        hands[seat] += [stock.pop() for _ in range(min(left, 27 - len(hands[seat])))]
    match = Match(rules, start=Position(hands=hands, level=level, leader=leader))
    if made:
        play(match, moves)
    assert match.seat_to_act == 0
    return match.view(0)


def random_views(deals):
    """Turns from deals with any switches, hand sizes and tribute, and with missed reports."""
    rng = random.Random(deals)
    for _ in range(deals):
        deck = rng.sample(DECK, len(DECK))
        sizes = [27] * 4 if rng.random() < 0.4 else [rng.randint(1, 12) for _ in range(4)]
        hands = [deck[27 * seat :][:size] for seat, size in enumerate(sizes)]
        start = Position(hands=hands, level=rng.choice(LEVELS), previous_order=rng.sample(range(4), 3))
        match = Match(random_rules(rng), deals=1, start=start)
        while not match.is_over:
            yield match.view(match.seat_to_act)
            match.apply(*random_move(match, rng))


def ranks(action):
    """An action's cards without their suits, such as "77733", or "pass"."""
    return "".join(str(card.rank) for card in action.cards) or "pass"


def spelt(action):
    return format_cards(action.cards) or "pass"


def choice(view, name="heuristic"):
    return ranks(STRATEGIES[name](view, 0))


def first_outs(name, rival, rules, boards):
    """The share of deals in which a strategy's team goes out first. Each board is played from both sides."""
    wins = 0
    for board in range(boards):
        for team in (0, 1):
            match = Match(rules, seed=board, start=Position(level=LEVELS[board % len(LEVELS)]))
            events = []
            while not any(isinstance(event, WentOut) for event in events):
                view = match.view(match.seat_to_act)
                events = match.apply(view.seat, STRATEGIES[name if view.team == team else rival](view, board))
            wins += view.team == team
    return wins / (2 * boards)
