"""What both bridges need to run another platform's bot: its rules, its process, its time and its view of a play."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Final

from guandan.client.seat_player import BotFault
from guandan.client.turn import Turn
from guandan.engine import Action, Card, Kind, Rank, Rules
from guandan.engine.rules import SWITCHES
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, first_step
from guandan.supervisor.process import SupervisedProcess

# The server's clock must run out first, so that lateness is counted as a timeout and not as a crash.
_OVERTIME_SECONDS: Final = 0.25
_QUOTED_LENGTH: Final = 60


def objection_to(rules: Rules) -> str:
    """Why a bridged bot cannot play under these rules, or "" if it can. Neither protocol describes rules."""
    competition = Rules.competition(three_failures_reset=rules.three_failures_reset)
    changed = [name for name in SWITCHES if getattr(rules, name) != getattr(competition, name)]
    if not changed:
        return ""
    given = f"with {', '.join(changed)} changed" if rules.preset == "competition" else f"the {rules.preset} rules"
    return f"a bridged bot needs the competition rules, not {given}"


async def start_bot(command: Sequence[str], folder: Path, *, piped: bool = False, **added: str) -> SupervisedProcess:
    """Start a bot without the bridge's token. With `piped`, the bridge writes its input and reads its output."""
    environment = {name: value for name, value in os.environ.items() if name != "GUANDAN_TOKEN"} | added
    stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if piped else (subprocess.DEVNULL, None)
    try:
        return await SupervisedProcess.start(command, folder, environment, stdin=stdin, stdout=stdout)
    except OSError as error:
        raise BotFault(f"the bot could not be started: {error.strerror}") from None


@asynccontextmanager
async def time_limit(turn: Turn) -> AsyncIterator[None]:
    """Stop waiting for a bot whose turn has timed out, so that a new process can take the next."""
    try:
        async with asyncio.timeout(None if turn.time_left is None else turn.time_left + _OVERTIME_SECONDS):
            yield
    except TimeoutError:
        raise BotFault("the bot did not answer in time") from None


def quote_output(output: bytes) -> str:
    text = output[: 4 * _QUOTED_LENGTH].decode(errors="replace").strip()
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…")


def rank_groups(action: Action) -> list[tuple[Rank, tuple[Card, ...]]]:
    """A play's cards grouped by the rank that they stand for. Two wilds as a full house's pair are level cards."""
    cards = action.cards
    if action.rank is None:
        return []
    if action.kind is Kind.FULL_HOUSE:
        return [(action.rank, cards[:3]), (cards[3].rank, cards[3:])]
    if action.kind in RUN_SHAPES:
        width, ranks = RUN_SHAPES[action.kind][0], RANK_AT_STEP[first_step(action.rank) :]
        return [(ranks[start // width], cards[start : start + width]) for start in range(0, len(cards), width)]
    return [(action.rank, cards)]
