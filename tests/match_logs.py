"""Comparing the match logs of two runs."""

import re


def without_origin(text):
    """Every other byte is kept. The text may hold many logs, and each must have an origin."""
    rest, count = re.subn(r'"origin":\{[^{}]*\},', "", text)
    assert count == len(text.splitlines()) > 0
    return rest
