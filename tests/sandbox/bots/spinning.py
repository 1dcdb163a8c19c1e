"""Keeps 20 processes busy for two minutes from its first turn, in turn and out of it, while it plays."""

import subprocess

from guandan.client import Bot

SPINNERS = []


class Spinning(Bot):
    def choose(self, turn):
        if not SPINNERS:
            # Each has a session of its own, to which Linux would otherwise give a full share of the CPU.
            spin = ["timeout", "120", "sh", "-c", "while :; do :; done"]
            SPINNERS.extend(subprocess.Popen(spin, start_new_session=True) for _ in range(20))
        return turn.legal_actions[0]
