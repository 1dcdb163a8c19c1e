"""Takes 700 MB of memory at its first turn, in small steps."""

import time

from guandan.client import Bot

HOARD = []


class Hoarding(Bot):
    def choose(self, turn):
        if not HOARD:
            for _ in range(70):
                HOARD.append(b"x" * 10 * 2**20)
                time.sleep(0.01)
            time.sleep(1)
            print("GOT 700 MB of memory")
        return turn.legal_actions[0]
