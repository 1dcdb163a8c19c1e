"""Self-play by proximal policy optimisation. A critic that sees all four hands judges each move, and is not shipped."""

from dataclasses import dataclass, field
from functools import partial
from typing import Final, NamedTuple

import jax
import jax.numpy as jnp
import optax

from guandan.bots.expert import network
from guandan.bots.expert.features import Array, candidate_features, hand_features, situation_features
from guandan.bots.expert.network import Weights
from guandan.training.expert import moves, tables

# The tables of a group share a fixed number of candidates, because a hand has from one move to hundreds.
# A table whose moves do not fit waits for the next step.
GROUP_SIZE: Final = 128
_GROUP_CANDIDATES: Final = 1536
_WIDE: Final = 512
_NARROW: Final = 256
_OUTPUT_LAYERS: Final = ("value", "ratings", "verdict")

_LEARNING_RATE: Final = 4e-4
_WARM_UP_SHARE: Final = 0.005
_TRACE_DECAY: Final = 0.92
_CLIP: Final = 0.2
# Brings the advantages near a standard deviation of 1.
_ADVANTAGE_SCALE: Final = 6.0
_FIRST_ENTROPY_WEIGHT: Final = 0.06
_LAST_ENTROPY_WEIGHT: Final = 0.008
# Random moves teach the cost of mistakes, which a review needs, and what to do after other players' odd moves.
_RANDOM_MOVE_SHARE: Final = 0.03


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Plan:
    rounds: int
    groups: int = field(metadata={"static": True})
    steps: int = field(metadata={"static": True})
    """Each round makes this many moves at every table, and then as many updates."""


class Progress(NamedTuple):
    """All that is needed to go on training."""

    round: Array
    key: Array
    weights: dict[str, Weights]
    optimiser_state: optax.OptState
    tables: tables.Table


class _Inputs(NamedTuple):
    """What the networks read at one step of a group."""

    situations: Array
    hands: Array
    candidates: Array
    owners: Array
    """The table of each candidate, or -1 for a place that is unused."""


class _Experience(NamedTuple):
    inputs: _Inputs
    chosen: Array
    log_chance: Array
    is_random: Array
    has_moved: Array
    verdict: Array
    """The critic's expected stake for the team to act."""
    same_team: Array
    is_over: Array
    stake: Array


@jax.jit
def start(plan: Plan, seed: int) -> Progress:
    key, deal_key, weight_key = jax.random.split(jax.random.PRNGKey(seed), 3)
    dealt = _deal_groups(deal_key, plan.groups)
    inputs, _, _ = jax.eval_shape(jax.vmap(_list_candidates), dealt)
    situation, hand, candidate = (part.shape[-1] for part in (inputs.situations, inputs.hands, inputs.candidates))
    player = {
        **_stack("situation", situation, _WIDE, blocks=2),
        **_stack("candidate", candidate, _NARROW, blocks=2),
        "summary": (_WIDE, _NARROW),
        "value": (_WIDE, 1),
        "ratings": (_NARROW, 2),
    }
    critic = {
        **_stack("hand", hand, _NARROW, blocks=1),
        **_stack("hands", 4 * _NARROW, _WIDE, blocks=3),
        "situation": (situation, _WIDE),
        "verdict": (_WIDE, 1),
    }
    player_key, critic_key = jax.random.split(weight_key)
    weights = {"player": _random_weights(player_key, player), "critic": _random_weights(critic_key, critic)}
    return Progress(jnp.zeros((), int), key, weights, _optimiser(plan).init(weights), dealt)


def _stack(name: str, inputs: int, width: int, blocks: int) -> dict[str, tuple[int, int]]:
    inner = {f"{name}.{block}.{layer}": (width, width) for block in range(blocks) for layer in ("in", "out")}
    return {name: (inputs, width), **inner}


def _random_weights(key: Array, shapes: dict[str, tuple[int, int]]) -> Weights:
    weights = {}
    for layer_key, (name, shape) in zip(jax.random.split(key, len(shapes)), shapes.items(), strict=True):
        scale = 0.01 if name in _OUTPUT_LAYERS else 1.0
        weights[f"{name}.matrix"] = jax.random.normal(layer_key, shape) * scale / shape[0] ** 0.5
        weights[f"{name}.bias"] = jnp.zeros(shape[1])
    return weights


def _optimiser(plan: Plan) -> optax.GradientTransformation:
    def learning_rate(update: Array) -> Array:
        done = update / (plan.rounds * plan.steps)
        return _LEARNING_RATE * jnp.minimum(done / _WARM_UP_SHARE, 1 - done)

    return optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(learning_rate, b2=0.99, weight_decay=0.02))


def _deal_groups(key: Array, groups: int) -> tables.Table:
    return jax.vmap(jax.vmap(tables.deal))(jax.random.split(key, (groups, GROUP_SIZE)))


@partial(jax.jit, donate_argnums=1)
def train_round(plan: Plan, progress: Progress) -> tuple[Progress, dict[str, Array]]:
    """Plays some moves at every table, learns from them, and returns figures that show how it is going."""
    key, deal_key, play_key = jax.random.split(progress.key, 3)
    # A deal lasts about 90 moves, so one new deal for each table is enough for a round.
    next_deals, weights = _deal_groups(deal_key, plan.groups), _in_half_precision(progress.weights)
    step = partial(jax.vmap(partial(_step_group, weights)), next_deals)
    after, experience = jax.lax.scan(step, progress.tables, jax.random.split(play_key, (plan.steps, plan.groups)))
    last_inputs, _, _ = jax.vmap(_list_candidates)(after)
    returns = _returns(experience, _verdict(weights["critic"], last_inputs))
    entropy_weight = _FIRST_ENTROPY_WEIGHT * (_LAST_ENTROPY_WEIGHT / _FIRST_ENTROPY_WEIGHT) ** (
        progress.round / plan.rounds
    )

    def update(now: Progress, batch: tuple[_Experience, Array]) -> tuple[Progress, dict[str, Array]]:
        gradient, figures = jax.grad(_loss, has_aux=True)(now.weights, *batch, entropy_weight)
        changes, state = _optimiser(plan).update(gradient, now.optimiser_state, now.weights)
        return now._replace(weights=jax.tree.map(jnp.add, now.weights, changes), optimiser_state=state), figures

    played = progress._replace(round=progress.round + 1, key=key, tables=after)
    learned, figures = jax.lax.scan(update, played, (experience, returns))
    counts = {"deals": experience.is_over.sum(), "waiting": 1 - experience.has_moved.mean()}
    return learned, jax.tree.map(jnp.mean, figures) | counts


def _in_half_precision(weights: dict[str, Weights]) -> dict[str, Weights]:
    """Outputs stay in single precision, since a small difference between two of them decides a move."""
    return {
        owner: {
            name: value if name.startswith(_OUTPUT_LAYERS) else value.astype("bfloat16") for name, value in own.items()
        }
        for owner, own in weights.items()
    }


def _list_candidates(group: tables.Table) -> tuple[_Inputs, Array, Array]:
    """A group's inputs, and the move and cards of each candidate."""
    situations = jax.vmap(tables.situation_at)(group)
    is_legal = jax.vmap(moves.legal_patterns)(situations.hand, group.setting, jax.vmap(tables.to_beat)(group.record))
    legal_so_far = is_legal.cumsum(-1, dtype="int16")
    ends = legal_so_far[:, -1].cumsum(dtype="int32")
    places = jnp.arange(_GROUP_CANDIDATES)
    owners = jnp.minimum((ends <= places[:, None]).sum(-1), GROUP_SIZE - 1)
    place_at_table = places - (ends - legal_so_far[:, -1])[owners]
    is_used = (places < ends[-1]) & (ends[owners] <= _GROUP_CANDIDATES)
    patterns = is_used * (legal_so_far[owners] <= place_at_table[:, None]).sum(-1)

    own = jax.tree.map(lambda by_table: by_table[owners], situations)
    orders = jax.vmap(moves.spending_order)(situations.hand, group.setting)
    move, cards = jax.vmap(moves.realise)(patterns, orders[owners], own.setting)
    inputs = _Inputs(
        jax.vmap(partial(situation_features, jnp))(situations),
        jax.vmap(partial(hand_features, jnp))(group.hands, group.setting),
        jax.vmap(partial(candidate_features, jnp))(move, cards, own.hand, own.setting, own.unseen),
        jnp.where(is_used, owners, -1),
    )
    return inputs, move, cards


def _step_group(
    weights: dict[str, Weights], next_deals: tables.Table, group: tables.Table, key: Array
) -> tuple[tables.Table, _Experience]:
    inputs, move, cards = _list_candidates(group)
    owns = _ownership(inputs)
    log_chances, _, _ = _policy(weights["player"], inputs)
    random_key, choice_key = jax.random.split(key)
    is_random = jax.random.bernoulli(random_key, _RANDOM_MOVE_SHARE, (GROUP_SIZE,)) & (owns.sum(-1) > 1)
    draws = jnp.where(is_random[inputs.owners], 0, log_chances) + jax.random.gumbel(choice_key, log_chances.shape)
    chosen, has_moved = jnp.where(owns, draws, -jnp.inf).argmax(-1), owns.any(-1)

    step = jax.vmap(tables.play)(group, move[chosen], cards[chosen])
    is_over, same_team = step.is_over & has_moved, step.same_team | ~has_moved
    after = _select(is_over, next_deals, _select(has_moved, step.table, group))
    verdict = _verdict(weights["critic"], inputs)
    return after, _Experience(
        inputs, chosen, log_chances[chosen], is_random, has_moved, verdict, same_team, is_over, step.stake
    )


def _select(condition: Array, if_true: tables.Table, if_false: tables.Table) -> tables.Table:
    selected: tables.Table = jax.tree.map(partial(jax.vmap(jnp.where), condition), if_true, if_false)
    return selected


def _ownership(inputs: _Inputs) -> Array:
    """By table and candidate. Sums over this replace scattered additions, whose order on a GPU is not repeatable."""
    return jnp.arange(GROUP_SIZE)[:, None] == inputs.owners


def _policy(weights: Weights, inputs: _Inputs) -> tuple[Array, Array, Array]:
    """Each candidate's log chance and advantage, and each table's value."""
    owns = _ownership(inputs)
    summaries, values = network.read_situation(jnp, weights, inputs.situations)
    logits, advantages = network.rate_candidates(jnp, weights, owns.T.astype("bfloat16") @ summaries, inputs.candidates)
    totals = jax.nn.logsumexp(jnp.where(owns, logits, -1e9), -1)
    return jnp.where(inputs.owners >= 0, logits - (owns * totals[:, None]).sum(0), 0), advantages, values


def _verdict(weights: Weights, inputs: _Inputs) -> Array:
    hands = network.add_blocks(jnp, weights, "hand", network.linear(weights, "hand", inputs.hands))
    hidden = network.linear(weights, "hands", hands.reshape(*hands.shape[:-2], -1))
    hidden = network.add_blocks(jnp, weights, "hands", hidden + network.linear(weights, "situation", inputs.situations))
    return network.linear(weights, "verdict", network.normalise(jnp, hidden))[..., 0]


def _returns(experience: _Experience, last_verdict: Array) -> Array:
    """The stake that each move led to for the mover's team: real results, blended with the critic's later verdicts."""

    def step_back(later: Array, step: _Experience) -> tuple[Array, Array]:
        result = jnp.where(step.is_over, step.stake, jnp.where(step.same_team, later, -later))
        # What follows a random move says nothing about the moves before it.
        return step.verdict + ~step.is_random * _TRACE_DECAY * (result - step.verdict), result

    return jax.lax.scan(step_back, last_verdict, experience, reverse=True)[1]


def _loss(
    weights: dict[str, Weights], experience: _Experience, returns: Array, entropy_weight: Array
) -> tuple[Array, dict[str, Array]]:
    weights = _in_half_precision(weights)
    figures = jax.tree.map(jnp.mean, jax.vmap(partial(_group_figures, weights))(experience, returns))
    errors = figures["critic_error"] + figures["advantage_error"] + figures["value_error"] / 4
    return _ADVANTAGE_SCALE / 2 * errors - figures["gain"] - entropy_weight * figures["entropy"], figures


def _group_figures(weights: dict[str, Weights], experience: _Experience, returns: Array) -> dict[str, Array]:
    inputs = experience.inputs
    log_chances, advantages, values = _policy(weights["player"], inputs)
    is_chosen = jnp.arange(_GROUP_CANDIDATES) == experience.chosen[:, None]
    ratio = jnp.exp((is_chosen * log_chances).sum(-1) - experience.log_chance)
    advantage = returns - experience.verdict
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - _CLIP, 1 + _CLIP) * advantage)
    is_own_choice = experience.has_moved & ~experience.is_random
    return {
        "gain": jnp.where(is_own_choice, gain * _ADVANTAGE_SCALE, 0),
        "clipped": is_own_choice & (jnp.abs(ratio - 1) > _CLIP),
        "entropy": -(jnp.exp(log_chances) * log_chances).sum() / GROUP_SIZE,
        "critic_error": is_own_choice * (_verdict(weights["critic"], inputs) - returns) ** 2,
        "value_error": is_own_choice * (values - returns) ** 2,
        "advantage_error": experience.has_moved * ((is_chosen * advantages).sum(-1) - advantage) ** 2,
    }
