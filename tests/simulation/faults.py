"""What can go wrong, and how often it does in one run."""

from collections import Counter
from enum import Enum, auto


class Fault(Enum):
    FAILED_COMMIT = auto()
    FAILED_COMMIT_THAT_LANDED = auto()
    FAILED_COMMIT_THAT_LANDED_LATE = auto()
    SLOW_COMMIT = auto()
    FAILED_READ = auto()
    SLOW_READ = auto()
    REWIND_TOLD = auto()
    REWIND_UNTOLD = auto()
    CRASH = auto()
    CRASH_AFTER_COMMIT = auto()
    CLEAN_RESTART = auto()
    STALL = auto()
    WALL_CLOCK_FORWARD = auto()
    WALL_CLOCK_BACK = auto()
    DUPLICATE_ANSWER = auto()
    LATE_ANSWER = auto()
    ILLEGAL_ANSWER = auto()
    FAULT_ANSWER = auto()
    SLOW_BUILT_IN_BOT = auto()
    FAILED_BUILT_IN_BOT = auto()
    DROPPED_READER = auto()
    ABSENT_PLAYER = auto()
    SLOW_READER = auto()
    REPLACED_READER = auto()
    PAUSE = auto()
    AUTOPLAY_SWITCH = auto()
    JOIN = auto()
    ABORT = auto()
    LEAVE = auto()
    MOVE = auto()
    SWAP = auto()
    OPEN_SEAT = auto()
    SEAT_BOT = auto()
    JOIN_DURING_PLAY = auto()
    HAND_OVER_HOST = auto()
    RESIGN = auto()
    MESSAGE = auto()
    REMATCH = auto()
    DUPLICATE_REQUEST = auto()


class Faults:
    """Each run leaves out about half of the kinds, because some faults hide others: a crash repairs a stuck table."""

    ALWAYS = ()
    """Kinds that every run has, which a test sets to find a rare bug in few seeds."""

    def __init__(self, loop, random):
        self.end = random.uniform(0.2, 1.0)
        """No fault begins after this time."""
        self.counts = Counter()
        self._loop = loop
        self._weights = {fault: random.choice([0, 0, 0, 1, 1, 3]) for fault in Fault} | dict.fromkeys(self.ALWAYS, 3)

    @property
    def have_stopped(self):
        return self._loop.now >= self.end

    def draw(self, fault, random, chance):
        """Whether to attempt the fault now. The caller counts it if it takes effect."""
        return self._loop.now < self.end and random.random() < chance * self._weights[fault]

    def happens(self, fault, random, chance):
        """`draw` and count, for a fault that always takes effect."""
        if is_drawn := self.draw(fault, random, chance):
            self.counts[fault] += 1
        return is_drawn
