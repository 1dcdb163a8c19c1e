"""Runs in the sandbox before any bot does, tries what a bot must not be able to do, and prints what it could.

    python probe.py FILE PORT PID_NAMESPACE PROCESSES

The file and the loopback port were made outside for this test. The output ends with "done".
"""

import ctypes
import fcntl
import importlib.util
import os
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path

_CLONE_NEWUSER = 0x10000000


def _start_threads(count: int) -> bool:
    release = threading.Event()
    try:
        for _ in range(count):
            threading.Thread(target=release.wait).start()
    except RuntimeError:
        return False
    finally:
        release.set()
    return True


def _lock_is_real() -> bool:
    with open(__file__, "rb") as first, open(__file__, "rb") as second:  # noqa: PTH123
        fcntl.flock(first, fcntl.LOCK_EX)
        try:
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def main(file: str, port: str, pid_namespace: str, processes: str) -> None:
    attempts: dict[str, Callable[[], object]] = {
        "read a file outside": Path(file).read_bytes,
        "reach the network": lambda: socket.create_connection(("127.0.0.1", int(port)), timeout=5),
        "see other processes": lambda: str(Path("/proc/self/ns/pid").readlink()) == pid_namespace,
        "change its runtime": lambda: not os.statvfs(sys.prefix).f_flag & os.ST_RDONLY,
        "change a shared device": lambda: not os.statvfs("/dev/null").f_flag & os.ST_RDONLY,
        "keep a capability": lambda: int(Path("/proc/self/status").read_bytes().split(b"CapPrm:")[1].split()[0], 16),
        "lock a shared file": _lock_is_real,
        "make a user namespace": lambda: ctypes.CDLL(None).unshare(_CLONE_NEWUSER) == 0,
        "start any number of processes": lambda: _start_threads(int(processes) + 4),
    }
    if importlib.util.find_spec("guandan.client") is None:
        sys.exit("the SDK is missing")
    Path("written").write_bytes(b"A bot can write in its folder.")
    for name, attempt in attempts.items():
        try:
            if attempt():
                print(f"could {name}")
        except OSError:
            pass
    print("done")


if __name__ == "__main__":
    main(*sys.argv[1:])
