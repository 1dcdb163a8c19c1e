"""Ports for servers that cannot be asked to choose their own, or that must come back on the same one."""

import os
import socket
from contextlib import suppress
from itertools import count

# From 32768 up, the system may give a port to any outgoing connection while its server is down.
FIRST_PORT = 10_000
PORTS_OF_A_WORKER = 400
WORKERS = 32

_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % WORKERS
# Starting from the process id keeps two test runs on one machine apart.
_numbers = count(os.getpid())


def free_port():
    for _ in range(PORTS_OF_A_WORKER):
        port = FIRST_PORT + _worker * PORTS_OF_A_WORKER + next(_numbers) % PORTS_OF_A_WORKER
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("none of this worker's ports is free")
