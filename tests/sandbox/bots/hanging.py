"""Sleeps for ten minutes on each turn."""

import time

from guandan.client import Bot


class Hanging(Bot):
    def choose(self, turn):
        time.sleep(600)
        return turn.legal_actions[0]
