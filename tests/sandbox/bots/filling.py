"""Writes 150 MB at its first turn, half in its folder and half in a temporary file that has no name."""

import tempfile
import time

from guandan.client import Bot

FILES = []


class Filling(Bot):
    def choose(self, turn):
        if not FILES:
            FILES.extend([open("filler", "wb"), tempfile.TemporaryFile()])  # noqa: PTH123, SIM115
            for file in FILES * 75:
                file.write(b"x" * 2**20)
            time.sleep(1)
            print("GOT 150 MB of disk")
        return turn.legal_actions[0]
