"""Runs the training, and saves the weights and all that is needed to resume."""

import argparse
import math
import os
import pickle
import time
from pathlib import Path
from typing import Final

import jax
import numpy as np

from guandan.training.expert import learning

_ROUNDS_PER_REPORT: Final = 50


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m guandan.training.expert",
        description="Train the built-in bot `expert` by self-play. The defaults made the weights that are shipped.",
    )
    parser.add_argument("folder", type=Path, help="gets weights.npz, and a checkpoint from which a later run resumes")
    parser.add_argument("--rounds", type=int, default=6000)
    parser.add_argument("--groups", type=int, default=128, help=f"of {learning.GROUP_SIZE} tables each")
    parser.add_argument("--steps", type=int, default=32, help="moves at each table in a round")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=math.inf, help="save and stop after this long")
    options = parser.parse_args()
    if min(options.rounds, options.groups, options.steps) < 1:
        parser.error("--rounds, --groups and --steps must be at least 1")
    # Without this flag a GPU adds numbers in a varying order, and no two runs give the same weights.
    os.environ.setdefault("XLA_FLAGS", "--xla_gpu_deterministic_ops=true")
    train(options.folder, learning.Plan(options.rounds, options.groups, options.steps), options.seed, options.minutes)


def train(folder: Path, plan: learning.Plan, seed: int, minutes: float) -> None:
    began, checkpoint = time.monotonic(), folder / "checkpoint.pickle"
    if checkpoint.exists():
        settings, progress = pickle.loads(checkpoint.read_bytes())
        if settings != (plan, seed):
            raise SystemExit(f"{checkpoint} is of a run with other settings, {settings}: use those or another folder")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        progress = learning.start(plan, seed)
    deals = 0
    for number in range(int(progress.round) + 1, plan.rounds + 1):
        progress, figures = learning.train_round(plan, progress)
        deals += int(figures.pop("deals"))
        seconds = time.monotonic() - began
        is_last = number == plan.rounds or seconds > minutes * 60
        if is_last or number % _ROUNDS_PER_REPORT == 1:
            report = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
            print(f"round {number}, {seconds:.0f} s, {deals} deals, {report}", flush=True)
        if is_last or number % (10 * _ROUNDS_PER_REPORT) == 0:
            _save(checkpoint, (plan, seed), jax.device_get(progress))
        if is_last:
            return


def _save(checkpoint: Path, settings: tuple[learning.Plan, int], progress: learning.Progress) -> None:
    unfinished = checkpoint.with_suffix(".unfinished")
    unfinished.write_bytes(pickle.dumps((settings, progress)))
    unfinished.replace(checkpoint)
    weights = {name: value.astype("float16") for name, value in progress.weights["player"].items()}
    np.savez_compressed(checkpoint.with_name("weights.npz"), **weights)


if __name__ == "__main__":
    main()
