"""Trains a small net to beat `greedy`, and is also the bot that plays by it. See docs/training.md.

python train_net.py                    # writes train_net.npz beside this file
guandan match train_net.py greedy
"""

import argparse
import os
from functools import cache
from pathlib import Path

# These matrices are too small to gain from threads. numpy reads this when it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from guandan.bots import STRATEGIES
from guandan.client import Bot
from guandan.env import ACTION_FIELDS, OBSERVATION_FIELDS, encode_actions, encode_observation, env

WEIGHTS = Path(__file__).with_suffix(".npz")
HIDDEN = 64
LEARNING_RATE = 0.005
PLAYS_OF_A_DEAL = 4

# A net learns sooner from a few fields. With more time to train, give it every column.
OBSERVATION_COLUMNS = np.r_[*(OBSERVATION_FIELDS[name] for name in ("card_counts", "winning_seat"))]
ACTION_COLUMNS = np.r_[*(ACTION_FIELDS[name] for name in ("groups", "kind", "strength", "sets_kept", "goes_out"))]


def inputs_for(turn):
    """One row for each legal action: what the seat sees, and then what the action does."""
    actions = encode_actions(turn)[:, ACTION_COLUMNS]
    seen = np.tile(encode_observation(turn)[OBSERVATION_COLUMNS], (len(actions), 1))
    return np.hstack([seen, actions], dtype=np.float32)


def forward(net, inputs):
    """The hidden layer, and a score for each row."""
    hidden = np.maximum(inputs @ net["first"], 0)
    return hidden, hidden @ net["second"]


@cache
def load_net():
    """Once for the process, since a bot is made for every seat of every match."""
    return dict(np.load(WEIGHTS))


class Net(Bot):
    def __init__(self):
        self.net = load_net()

    def choose(self, turn):
        _, scores = forward(self.net, inputs_for(turn))
        return turn.legal_actions[scores.argmax()]

    pay_tribute = return_card = choose


def play(game, seed, net, rng):
    """Play seats 0 and 2 against greedy. Returns their reward, and the gradient of their choices' log-probability."""
    game.reset(seed=seed)
    gradient = {name: np.zeros_like(weights) for name, weights in net.items()}
    while not game.terminations["player_0"]:
        view = game.view()
        if view.team == 1 or len(view.legal_actions) == 1:
            game.step(STRATEGIES["greedy"](view, 0))
            continue
        inputs = inputs_for(view)
        hidden, scores = forward(net, inputs)
        odds = np.exp(scores - scores.max())
        chosen = (scores + rng.gumbel(size=len(scores))).argmax()  # A draw in proportion to the odds.
        game.step(view.legal_actions[chosen])
        slope = -odds / odds.sum()
        slope[chosen] += 1
        gradient["second"] += slope @ hidden
        gradient["first"] += inputs.T @ (np.outer(slope, net["second"]) * (hidden > 0))
    return game.rewards["player_0"], gradient


def train(deals, seed):
    """REINFORCE. A play is judged against the other plays of the same deal, which cancels the luck of the cards."""
    rng, games = np.random.default_rng(seed), [env("house"), env("competition")]
    shapes = {"first": (len(OBSERVATION_COLUMNS) + len(ACTION_COLUMNS), HIDDEN), "second": (HIDDEN,)}
    net = {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    squares, recent = dict.fromkeys(net, 0.0), []
    for deal in range(1, deals + 1):
        game, deal_seed = games[deal % 2], rng.integers(2**62)
        rewards, gradients = zip(*(play(game, deal_seed, net, rng) for _ in range(PLAYS_OF_A_DEAL)), strict=True)
        advantages = np.float32(rewards) - np.mean(rewards, dtype=np.float32)
        for name in net:
            # RMSProp, at a rate that falls to nothing.
            step = np.tensordot(advantages, [gradient[name] for gradient in gradients], 1)
            squares[name] += (step**2 - squares[name]) / min(deal, 100)
            net[name] += LEARNING_RATE * (1 - deal / deals) * step / (np.sqrt(squares[name]) + 1e-2)
        recent += rewards
        if deal % 250 == 0:
            print(f"deal {deal}: {np.mean(recent):+.2f} levels a deal against greedy", flush=True)
            recent = []
    return net


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a small net to beat greedy.")
    parser.add_argument("--deals", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    np.savez(WEIGHTS, **train(arguments.deals, arguments.seed))
    print(f"Saved {WEIGHTS}")
