"""Exits at its first turn."""

import os

from guandan.client import Bot


class Crashing(Bot):
    def choose(self, turn):
        os._exit(3)
