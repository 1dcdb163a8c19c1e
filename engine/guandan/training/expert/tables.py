"""One deal as fixed-size arrays, so that a GPU can play thousands at once. Tests hold it to the engine's rules."""

from typing import Final, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from guandan.bots.expert.features import KINDS, POWERS, ROWS, SWITCHES, WILD_ROW, Array, Record, Setting, Situation
from guandan.bots.expert.stakes import level_stakes
from guandan.engine import Rules, Suit
from guandan.engine.cards import DECK, HAND_SIZE, LEVELS

_PRESETS: Final = (Rules.competition(), Rules.house())
_PRESET_SWITCHES: Final = np.array([[getattr(rules, name) for name in SWITCHES] for rules in _PRESETS])
_PRESET_STAKES: Final = np.array([level_stakes(rules) for rules in _PRESETS])
_HOUSE_SHARE: Final = 0.4
_CHANGED_SWITCH_SHARE: Final = 0.04
_RANDOM_STAKES_SHARE: Final = 0.5
# Each card's index in a flattened set of cards, before the level makes two of them wild.
_DECK: Final = np.array([(card.rank - 2) * 4 + (card.suit or 0) for card in DECK])
# No tribute, one from an opponent, one from the partner, and two: the seat that each seat swaps a card with.
_TRIBUTE_PARTNERS: Final = np.array(
    [[0, 1, 2, 3], [1, 0, 2, 3], [3, 1, 2, 0], [2, 1, 0, 3], [1, 0, 3, 2], [3, 2, 1, 0]]
)
_TRIBUTE_SHARES: Final = np.array([0.5, 0.1, 0.1, 0.06, 0.12, 0.12])


class Table(NamedTuple):
    """Seats count from the one that is to act, so they are renumbered after every move."""

    setting: Setting
    record: Record
    stakes: Array
    hands: Array


class Step(NamedTuple):
    table: Table
    same_team: Array
    """Whether the next seat to act is of the mover's team."""
    is_over: Array
    stake: Array
    """What the mover's team has won, if the deal is over."""


def situation_at(table: Table) -> Situation:
    return Situation(table.setting, table.record, table.stakes, table.hands[0], table.hands[1:].sum((0, 2)))


def to_beat(record: Record) -> Array:
    return (record.last_play * record.is_winning[:, None]).sum(0, dtype="int8")


def new_table(setting: Setting, stakes: Array, hands: Array, gave: Array, received: Array) -> Table:
    by_kind, nobody = jnp.zeros((4, KINDS), "int8"), jnp.zeros(4, bool)
    counts, played, last_play = hands.sum((1, 2), dtype="int8"), jnp.zeros((4, ROWS), "int8"), jnp.zeros((4, 3), "int8")
    record = Record(counts, played, last_play, by_kind, by_kind, by_kind, gave, received, nobody, nobody)
    return Table(setting, record, stakes, hands)


def deal(key: Array) -> Table:
    """A deal with a random level, rules, stakes and tribute."""
    keys = iter(jax.random.split(key, 8))
    preset = jax.random.bernoulli(next(keys), _HOUSE_SHARE).astype(int)
    changed = jax.random.bernoulli(next(keys), _CHANGED_SWITCH_SHARE, (len(SWITCHES),))
    level = jax.random.randint(next(keys), (), 0, len(LEVELS))
    setting = Setting(level, jnp.asarray(_PRESET_SWITCHES)[preset] ^ changed)
    is_random = jax.random.bernoulli(next(keys), _RANDOM_STAKES_SHARE)
    stakes = jnp.where(is_random, _random_stakes(next(keys)), jnp.asarray(_PRESET_STAKES)[preset])

    deck = jnp.where(level * 4 + Suit.HEARTS.value == _DECK, WILD_ROW * 4, _DECK)
    dealt = jax.random.permutation(next(keys), deck).reshape(4, HAND_SIZE)
    hands = jax.nn.one_hot(dealt, ROWS * 4, dtype="int8").sum(1, dtype="int8").reshape(4, ROWS, 4)
    table = new_table(setting, stakes, *_exchange_tribute(next(keys), hands, level))
    return _renumber(table, jax.random.randint(next(keys), (), 0, 4), stakes)


def _random_stakes(key: Array) -> Array:
    """Any stakes in which a better result is worth no less, and, as late in a match, some are often worth the same."""
    size_key, tie_key = jax.random.split(key)
    gaps = jax.random.exponential(size_key, (5,)) * jax.random.bernoulli(tie_key, 0.75, (5,)) + 1e-3
    return 1 - 2 * jnp.append(0, gaps.cumsum()) / gaps.sum()


def _exchange_tribute(key: Array, hands: Array, level: Array) -> tuple[Array, Array, Array]:
    """The hands, and the rows given and received. A payer gives its highest card, and gets a low and lonely one."""
    kind_key, return_key = jax.random.split(key)
    seats = jnp.arange(4)
    partners = jax.random.choice(kind_key, _TRIBUTE_PARTNERS, p=_TRIBUTE_SHARES)
    is_payer = (seats % 2 == 1) | ((seats == 2) & (partners == 0))
    powers = jnp.append(jnp.asarray(POWERS)[level], 0)[:, None]
    to_return = jax.random.gumbel(return_key, hands.shape) - 2 * hands.sum(-1, keepdims=True) - powers / 2
    preference = jnp.where((hands > 0) & (powers > 0), jnp.where(is_payer[:, None, None], powers, to_return), -jnp.inf)
    given = jax.nn.one_hot(preference.reshape(4, -1).argmax(-1), ROWS * 4, dtype="int8").reshape(hands.shape)
    given *= (partners != seats)[:, None, None]
    return hands - given + given[partners], given.any(-1), given[partners].any(-1)


def play(table: Table, move: Array, cards: Array) -> Step:
    record = _after_move(table.record, move, cards)
    has_cards, winner = record.card_counts > 0, record.is_winning.argmax()
    follower = 1 + has_cards[1:].argmax()
    trick_ends = (winner > 0) & (winner <= follower)
    # The deal is over before both seats of a team are out, so the winner's partner can always lead in its place.
    leader = jnp.where(has_cards[winner], winner, (winner + 2) % 4)
    next_seat = jnp.where(trick_ends, leader, follower)
    record = record._replace(is_winning=record.is_winning & ~trick_ends)

    # The result is settled as soon as both seats of one team are out, and only the mover's team can have got there.
    is_over = ~has_cards[0] & ~has_cards[2]
    result = jnp.where(record.went_out_first[2], 2 - has_cards.sum(), 3)
    same_team = next_seat % 2 == 0
    moved = table._replace(record=record, hands=table.hands - (jnp.arange(4) == 0)[:, None, None] * cards)
    stakes = jnp.where(same_team, table.stakes, -table.stakes[::-1])
    return Step(_renumber(moved, next_seat, stakes), same_team, is_over, table.stakes[result])


def _after_move(record: Record, move: Array, cards: Array) -> Record:
    _, strength, size = move
    is_mover, target = jnp.arange(4) == 0, to_beat(record)
    has_played = is_mover & (size > 0)
    in_kind = has_played[:, None] & (jnp.arange(KINDS) == move[0])
    has_yielded = is_mover & (size == 0) & ~record.is_winning[2]
    counts = record.card_counts - is_mover * size
    return record._replace(
        card_counts=counts,
        played=record.played + is_mover[:, None] * cards.sum(-1, dtype="int8"),
        last_play=jnp.where(has_played[:, None], move, record.last_play),
        last_strength=jnp.where(in_kind, strength, record.last_strength),
        leads=record.leads + (in_kind & ~record.is_winning.any()),
        passed_on=jnp.where(has_yielded[:, None] & (jnp.arange(KINDS) == target[0]), target[1], record.passed_on),
        is_winning=jnp.where(size > 0, is_mover, record.is_winning),
        went_out_first=jnp.where(record.went_out_first.any(), record.went_out_first, counts == 0),
    )


def _renumber(table: Table, seat: Array, stakes: Array) -> Table:
    order = (jnp.arange(4) + seat) % 4
    record, hands = jax.tree.map(lambda by_seat: by_seat[order], (table.record, table.hands))
    return Table(table.setting, record, stakes, hands)
