import random
from itertools import product
from pathlib import Path

import pytest

from guandan.bridges.botzone.cards import IdTracker, face_of, is_honest, read_claim, read_response, write_claim
from guandan.bridges.botzone.game import Game
from guandan.client.seat_player import BotFault
from guandan.engine import Match, Position, Rank, Rules, legal_plays, parse_cards, seen_by
from guandan.engine.cards import LEVELS
from guandan.engine.events import DealStarted
from tests.bridges import botzone_bot
from tests.bridges.bots import BOTZONE_BOT, conduct, open_table

COMPETITION = Rules.competition()


def starts():
    """For each process: the number of requests that it was given, and its `globaldata`."""
    return [tuple(map(int, line.split())) for line in Path("starts").read_text().splitlines()]


def test_ids_run_from_the_heart_ace_to_the_second_big_joker():
    assert tuple(map(face_of, [0, 1, 2, 3, 4, 36, 51, 52, 54, 107])) == parse_cards("HA DA SA CA H2 HT CK SB HA HR")


@pytest.mark.parametrize(
    ("hand", "level"),
    [
        ("H2 H2 S2 C2 D2 SA H3 H4 H5 H6 S3 S4 SB SB HR HR", Rank.TWO),
        ("H9 H9 S7 S8 ST SJ HT HJ HQ S5 S5 H5 H5 C5 C5 D5 D5", Rank.NINE),
    ],
)
def test_the_claim_of_every_play_reads_as_that_play(hand, level):
    cards = parse_cards(hand)
    plays = legal_plays(cards, level, COMPETITION)
    assert len({play.kind for play in plays}) >= 9
    for play in plays:
        tracker = IdTracker(0, cards)
        ids = [tracker.take(0, card) for card in play.cards]
        claim = write_claim(play, ids, level)
        assert is_honest(claim, ids, level) and botzone_bot.shape(claim)
        assert (read_claim(claim).kind, read_claim(claim).rank) == (play.kind, play.rank)


def answer(hand, response):
    view = Match(COMPETITION, start=Position(hands=[hand, "S3", "S3", "C3"], leader=0)).view(0)
    return str(view.judge(read_response(response, view, IdTracker(0, view.hand).held[0]).choice))


@pytest.mark.parametrize(
    ("claimed", "play"),
    [
        (26, "straight flush 7: H2 S8 S9 ST SJ"),
        (46 + 54, "straight flush 8: S8 S9 ST SJ H2"),
        (45, "straight 8: S8 S9 ST SJ H2"),
    ],
)
def test_the_claim_decides_what_a_wild_stands_for(claimed, play):
    assert answer("S8 S9 ST SJ H2", [[30, 34, 38, 42, 4], [claimed, 30, 34, 38, 42]]) == play


def test_a_lone_wild_is_a_level_card_whatever_it_claims():
    assert answer("H2 S8", [[4], [17]]) == "single 2: H2"


@pytest.mark.parametrize(
    "response", [None, 4, "pass", [4], [[4]], [[4], []], [[True], [True]], [[4], [52]], [[4, 30], [4, 30]], {}]
)
def test_a_malformed_response_is_a_fault(response):
    with pytest.raises(BotFault, match="the bot answered"):
        answer("H2 S8", response)


@pytest.mark.parametrize("seeds", [(1, 4), pytest.param(range(5, 44), marks=pytest.mark.soak)])
def test_the_strict_bot_finds_nothing_wrong_in_random_deals(seeds):
    """Random moves stand for the server's, so the bot is often told of responses that it did not give."""
    openings = set()
    for seed, order in product(seeds, [(), (1, 2, 3), (1, 3)]):
        start = Position(level=LEVELS[(seed + 7) % 13], previous_order=order)
        chance, match = random.Random(seed), Match(COMPETITION, seed=seed, deals=1, start=start)
        games, bots, events = {}, {}, match.opening
        while not match.is_over:
            for event in events:
                for seat in range(4):
                    if isinstance(event, DealStarted):
                        games[seat], bots[seat] = Game(seen_by(event, seat), seat), None
                    games[seat].record(seen_by(event, seat))
            view = match.view(match.seat_to_act)
            game = games[view.seat]
            request = game.request(view.phase)
            if bots[view.seat] is None:
                bots[view.seat] = botzone_bot.Game(game.requests[0])
                for earlier in game.requests[1:]:
                    bots[view.seat].read(earlier)
                    bots[view.seat].record(earlier, [])
            else:
                bots[view.seat].record(game.requests[-1], game.responses[-1])
            bots[view.seat].read(request)
            openings.add((request["global"]["tribute"], request["global"]["resist"]))
            game.offered = read_response(bots[view.seat].choose(request), view, game.held)
            events = match.apply(view.seat, chance.choice([game.offered.choice, chance.choice(view.legal_actions)]))
    assert openings == {(0, False), (1, False), (1, True), (2, False), (2, True)}


def test_the_strict_bot_does_notice_a_swapped_copy():
    match = Match(COMPETITION, start=Position(leader=1))
    game = Game(match.opening[0], 2)
    for event in [*match.opening, *match.apply(1, match.view(1).weakest_action)]:
        game.record(event)
    request, own = game.request(match.view(2).phase), game.held[0]
    request["history"][-1]["response"] = [[own], [own]]
    with pytest.raises(AssertionError):
        botzone_bot.Game(game.requests[0]).read(request)


async def test_a_bot_that_keeps_running_has_one_process_for_each_deal(admin, bridge):
    table = await open_table(admin, deals=3)
    bridge.botzone([*BOTZONE_BOT, "keep-running"], table.seat_tokens[0], close_input_after=60)
    assert await conduct(admin, table) == (0, 0, [])
    assert starts() == [(1, 0), (1, 1), (1, 2)]


@pytest.mark.parametrize("mode", ["traditional", "read-to-end"])
@pytest.mark.slow
async def test_a_traditional_bot_is_started_for_each_request(admin, bridge, mode):
    table = await open_table(admin, start=Position(level="T", previous_order=(1, 3)))
    bridge.botzone([*BOTZONE_BOT, mode], table.seat_tokens[0])
    assert await conduct(admin, table) == (0, 0, [])
    assert len(starts()) > 5 and [requests for requests, _ in starts()] == list(range(1, len(starts()) + 1))


async def test_a_slow_starter_that_keeps_running_is_not_harmed_by_the_closed_input(admin, bridge):
    table = await open_table(admin)
    bridge.botzone([*BOTZONE_BOT, "keep-running"], table.seat_tokens[0], close_input_after=0)
    assert await conduct(admin, table) == (0, 0, [])
    assert starts() == [(1, 0), (1, 0)]


@pytest.mark.parametrize(
    ("misdeed", "fault"),
    [
        ("crash", "exited with code 1"),
        ("fail-after-answering", "exited with code 1"),
        ("rubbish", "printed 'thinking..."),
        ("flood", "more than 1 MB"),
        ("out-of-range", "ids from 0 to 107"),
        ("wrong-copy", "wrong copy"),
        ("false-claim", "claim does not match"),
    ],
)
@pytest.mark.slow
async def test_a_misdeed_is_counted_and_the_bot_is_told_what_was_played(admin, bridge, misdeed, fault):
    table = await open_table(admin)
    bridge.botzone([*BOTZONE_BOT, "keep-running", misdeed], table.seat_tokens[0])
    timeouts, illegal, [detail] = await conduct(admin, table)
    assert (timeouts, illegal) == (0, 0) and fault in detail
    assert starts()[-1][0] == 4


async def test_an_illegal_move_is_counted_and_asked_again(admin, bridge):
    table = await open_table(admin)
    bridge.botzone([*BOTZONE_BOT, "keep-running", "not-held"], table.seat_tokens[0])
    assert await conduct(admin, table) == (0, 1, [])
    assert starts()[-1][0] == 3


async def test_a_bot_that_prints_nothing_gives_up_every_turn(admin, bridge):
    table = await open_table(admin)
    bridge.botzone(["true"], table.seat_tokens[0])
    assert set((await conduct(admin, table))[2]) == {'the bot printed nothing, not {"response": ...}'}


@pytest.mark.slow
async def test_a_bot_that_hangs_loses_one_turn_to_the_clock(admin, bridge):
    table = await open_table(admin, move_ms=6000)
    bridge.botzone([*BOTZONE_BOT, "keep-running", "hang"], table.seat_tokens[0])
    assert await conduct(admin, table) == (1, 0, [])
