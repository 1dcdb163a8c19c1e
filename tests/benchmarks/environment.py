"""How many encoded steps come from a second of CPU time? Run `python -m tests.benchmarks.environment`.

Each step calls `last()`, which encodes the observation and the mask, and then `step()` with a random legal action.
"""

import random
import time
from statistics import median

from guandan.engine.build import BUILD
from guandan.env import encode_actions, env

STEPS = 40_000
RUNS = 5


def by_candidates(game, agent, observation):
    """As Deep Monte Carlo does: encode every legal action too, and take one of them."""
    view = game.view()
    candidates = encode_actions(view)
    return view.legal_actions[random.randrange(len(candidates))]


def by_mask(game, agent, observation):
    """As PettingZoo's own examples do."""
    return game.action_space(agent).sample(observation["action_mask"])


def steps_per_second(rules, deals, choose):
    """Resets, and the steps of agents that have terminated, take time but are not counted."""
    game, steps = env(rules, deals=deals), 0
    game.reset(seed=0)
    random.seed(0)
    for agent in game.agents:
        game.action_space(agent).seed(0)
    began = time.process_time()
    while steps < STEPS:
        for agent in game.agent_iter():
            observation, _, terminated, _, _ = game.last()
            game.step(None if terminated else choose(game, agent, observation))
            steps += not terminated
        game.reset()
    return steps / (time.process_time() - began)


if __name__ == "__main__":
    print(f"engine: {BUILD}; the median and range of {RUNS} runs")
    for rules in ("competition", "house"):
        for episode, deals in [("deal", 1), ("match", None)]:
            for choose in (by_candidates, by_mask):
                rates = [steps_per_second(rules, deals, choose) for _ in range(RUNS)]
                figures = f"{median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
                print(f"{rules:12} {episode:6} {choose.__name__:14} {figures}", flush=True)
