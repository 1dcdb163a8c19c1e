"""Trains `expert` with JAX. Run it as `python -m guandan.training.expert`."""
