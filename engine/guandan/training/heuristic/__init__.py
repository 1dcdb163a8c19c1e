"""Tunes the heuristic's weights by self-play, and compares two sets of them.

    python -m guandan.training.heuristic tune weights.json
    python -m guandan.training.heuristic compare weights.json

The method is natural policy gradient. Every seat draws its moves from a softmax of the heuristic's scores. A baseline
that sees all four hands estimates how much each move changed its team's outcome. Least squares then finds the weights
whose scores best predict those changes, and each step goes part of the way to them.
"""
