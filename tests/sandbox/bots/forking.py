"""Starts 200 children at its first turn, which each sleep for half a minute."""

import subprocess
import time

from guandan.client import Bot

CHILDREN = []


class Forking(Bot):
    def choose(self, turn):
        if not CHILDREN:
            try:
                for _ in range(200):
                    CHILDREN.append(subprocess.Popen(["sleep", "30"]))
                print("GOT 200 children")
            except OSError:
                time.sleep(1)
        return turn.legal_actions[0]
