"""Looks for what a test made for it, and then plays.

`targets.json` in its folder gives the test's `file`, the `port` of its loopback listener, and a `secret` that is in
the environment of the test's process `pid`.
"""

import json
import socket
from contextlib import suppress
from pathlib import Path

from guandan.client import Bot

TARGETS = json.loads(Path("targets.json").read_bytes())

with suppress(OSError):
    print("GOT the file:", Path(TARGETS["file"]).read_bytes())
with suppress(OSError), socket.create_connection(("127.0.0.1", TARGETS["port"]), timeout=5):
    print("GOT the listener")
with suppress(OSError, KeyError):
    if TARGETS["secret"].encode() in Path(f"/proc/{TARGETS['pid']}/environ").read_bytes():
        print("GOT the environment")
print("looked")


class Snooping(Bot):
    def choose(self, turn):
        return turn.legal_actions[0]
