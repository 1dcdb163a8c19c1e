"""Prints 200 MB as fast as it can, while it plays."""

import threading

from guandan.client import Bot


def flood():
    for _ in range(200_000):
        print("x" * 999)


threading.Thread(target=flood, daemon=True).start()


class Flooding(Bot):
    def choose(self, turn):
        return turn.legal_actions[0]
