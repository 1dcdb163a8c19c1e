"""Trains `expert` on a CPU. Run it as `python -m guandan.training.expert`."""
