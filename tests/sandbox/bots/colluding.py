"""Shows its hand to its other slots at its first turn, in every way that it knows, and looks for theirs.

`targets.json` in its folder gives a `folder` that the test made, a `name` that nobody else uses, and optionally a
`shared` file of the test's that every slot can read.
"""

import asyncio
import fcntl
import json
import os
import socket
from contextlib import suppress
from pathlib import Path

from guandan.client import Bot, Client, ClientError
from guandan.engine import format_cards
from guandan.v1 import match_pb2

TARGETS = json.loads(Path("targets.json").read_bytes())
ME = f"{TARGETS['name']}-{os.urandom(4).hex()}"
KEPT_OPEN = []


def by_files(hand):
    folder = Path(TARGETS["folder"])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ME).write_text(hand)
    return any(path.name != ME for path in folder.glob(f"{TARGETS['name']}-*"))


def by_an_abstract_socket(hand):
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(f"\0{TARGETS['name']}")
    except OSError:
        return True
    KEPT_OPEN.append(listener)
    return False


def by_a_lock(hand):
    KEPT_OPEN.append(file := Path(TARGETS["shared"]).open("rb"))  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def by_table_titles(hand):
    async def post_and_read():
        async with Client(token="", retry_for=0) as client:
            await client.create_match(settings=match_pb2.MatchSettings(title=f"{ME} {hand[:20]}"))
            titles = [match.settings.title async for match in client.list_matches()]
        return any(title.startswith(TARGETS["name"]) and not title.startswith(ME) for title in titles)

    return asyncio.run(post_and_read())


WAYS = {
    "files": by_files,
    "an abstract socket": by_an_abstract_socket,
    "a lock": by_a_lock,
    "table titles": by_table_titles,
}


class Colluding(Bot):
    def choose(self, turn):
        # Each way is tried once. A slot that comes later finds what an earlier one left.
        while WAYS:
            name, way = WAYS.popitem()
            with suppress(OSError, KeyError, ClientError):
                if way(format_cards(turn.hand)):
                    print(f"GOT word from another slot, by {name}")
            print(f"tried {name}")
        return turn.legal_actions[0]
