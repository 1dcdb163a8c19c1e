"""Bots against the engine, with no server and no thread, for unit tests and debuggers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from guandan.bots import STRATEGIES
from guandan.client.bot import Bot, SeatedBot
from guandan.client.errors import Refusal
from guandan.client.turn import Seating, Turn
from guandan.engine import Action, Event, IllegalAction, InvalidSetup, Match, Position, Rules, seen_by
from guandan.engine.cards import as_int
from guandan.engine.events import DealEnded
from guandan.engine.notation import Move
from guandan.engine.seats import SEATS


@dataclass(frozen=True, kw_only=True)
class PlayedMatch:
    winner: int | None
    """The team that won the match by passing level A, if one did."""
    events: tuple[Event, ...]
    """With every card shown."""
    bots: tuple[Bot, ...]
    """By seat."""

    @property
    def deals(self) -> list[DealEnded]:
        return [event for event in self.events if isinstance(event, DealEnded)]


class _BuiltIn(Bot):
    def __init__(self, name: str) -> None:
        if name not in STRATEGIES:
            raise InvalidSetup(f"no built-in bot is called {name!r}: use {', '.join(STRATEGIES)}")
        self._strategy = STRATEGIES[name]

    def choose(self, turn: Turn) -> Action:
        return self._strategy(turn.view, 0)

    pay_tribute = return_card = choose


def play_match(
    *players: Callable[[], Bot] | str,
    rules: Rules | None = None,
    seed: int = 0,
    deals: int | None = None,
    start: Position | None = None,
    max_tries: int = 1,
) -> PlayedMatch:
    """Play a match between `Bot` classes or built-in bots' names: one for all seats, per team or per seat.

    A bot's exception is not caught. A bot that answers a turn illegally `max_tries` times raises `IllegalAction`.
    """
    if len(players) not in (1, 2, 4):
        raise InvalidSetup(f"give one player, two or four, not {len(players)}")
    deals = as_int(deals)
    match = Match(rules, seed=seed, deals=deals, start=start)
    bots = tuple(_BuiltIn(each) if isinstance(each, str) else each() for each in (players * 4)[:4])
    for seat, bot in enumerate(bots):
        bot.on_seated(Seating(match_id="offline", seat=seat, rules=match.rules, deals=deals))
    seated = [SeatedBot(bot) for bot in bots]
    log, events_given, turn_numbers = list(match.opening), [0] * 4, [0] * 4
    while not match.is_over:
        # Two seats that pay tribute together get their turns first, so that neither learns the other's choice.
        turns = []
        for seat in match.seats_to_act:
            turn_numbers[seat] += 1
            turns.append(
                Turn(view=match.view(seat), number=turn_numbers[seat], events=_seen(log[events_given[seat] :], seat))
            )
            events_given[seat] = len(log)
        for turn in turns:
            events = _play_turn(match, seated[turn.seat], turn, max_tries)
            log += events
            for seat in SEATS:
                seated[seat].tell(_seen(events, seat))
    return PlayedMatch(winner=match.winner, events=tuple(log), bots=bots)


def turn_at(
    position: Position, *moves: Move, rules: Rules | None = None, seat: int | None = None, seed: int = 0
) -> Turn:
    """The turn that is due once `moves` have been made from a position. By default seat 0 leads.

    When two seats pay tribute or return a card at once, `seat` says whose turn is wanted.

    >>> turn = turn_at(Position(hands=["S3 S4", "S5 SK", "S6", "S7"]), "S3")
    >>> turn.seat, turn.legal_actions
    (1, [<single 5: S5>, <single K: SK>, <pass>])
    """
    if position.leader is None and not position.previous_order:
        position = Position(
            hands=position.hands,
            level=position.level,
            team_levels=position.team_levels,
            level_team=position.level_team,
            leader=0,
        )
    match = Match(rules, seed=seed, start=position)
    log, events_given, turn_numbers = list(match.opening), [0] * 4, [1] * 4
    for move in moves:
        mover = match.seat_to_act
        events_given[mover] = len(log)
        turn_numbers[mover] += 1
        log += match.apply(mover, move)
    seat = match.seat_to_act if seat is None else as_int(seat)
    if seat not in match.seats_to_act:
        raise InvalidSetup(f"it is not seat {seat}'s turn after these moves")
    return Turn(view=match.view(seat), number=turn_numbers[seat], events=_seen(log[events_given[seat] :], seat))


def decide(bot: Bot, turn: Turn) -> Action:
    """The bot's answer as the referee reads it, or else an `IllegalAction`."""
    choice, report = SeatedBot(bot).ask(turn)
    return turn.view.judge(choice).with_report(report)


def _play_turn(match: Match, bot: SeatedBot, turn: Turn, tries: int) -> list[Event]:
    while True:
        choice, report = bot.ask(turn)
        try:
            return match.apply(turn.seat, choice, report=report)
        except IllegalAction as error:
            tries -= 1
            if tries < 1:
                raise
            refusal = Refusal(reason=error.reason, message=str(error), readings=getattr(error, "readings", ()))
            turn = replace(turn, events=(), refusal=refusal)


def _seen(events: Sequence[Event], seat: int) -> tuple[Event, ...]:
    return tuple(seen_by(event, seat) for event in events)
