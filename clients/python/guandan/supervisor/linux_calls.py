"""System calls that `os` and `signal` lack in a Python built for old Linux, such as conda-forge's 3.11."""

import ctypes
import os

# These two have the same numbers on every architecture but Alpha and MIPS.
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434
_MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)


def memfd_create(name: str) -> int:
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def pidfd_open(pid: int) -> int:
    return _call(_PIDFD_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, number: int) -> None:
    _call(_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)


def _call(*numbers: int) -> int:
    return _checked(_libc.syscall(*map(ctypes.c_long, numbers)))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
