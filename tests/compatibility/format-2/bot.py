import time
from pathlib import Path

from guandan.client import Bot

STALL = Path(__file__).with_name("stall")


class First(Bot):
    """Stalls within its second board, if the file `stall` is there."""

    boards = 0

    def __init__(self):
        First.boards += 1

    def choose(self, turn):
        if First.boards == 2 and turn.number > 4 and STALL.exists():
            STALL.write_text("stalled")
            time.sleep(60)
        return turn.legal_actions[0]
