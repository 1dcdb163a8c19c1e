"""The process behind `botzone:COMMAND`."""

from __future__ import annotations

import sys
from functools import partial

from guandan.bridges.botzone.conversation import Program
from guandan.bridges.botzone.player import BotzonePlayer
from guandan.client.host import run_host
from guandan.client.serving import serve_seats

if __name__ == "__main__":
    run_host(partial(serve_seats, partial(BotzonePlayer, program=Program(sys.argv[1:]))))
