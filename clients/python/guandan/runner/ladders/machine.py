"""What a runner knows of its own machine: how many cores it may use, and whether a failure was the machine's."""

import errno
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Final

from guandan.runner.sandbox import SandboxUnavailable, open_sandbox

_LEAST_FREE_BYTES: Final = 32 * 2**20
_MACHINE_ERRORS: Final = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores that this process may run on, or fewer if its cgroup or one above it has a quota."""
    cores, own = float(len(os.sched_getaffinity(0))), {"/"}
    with suppress(OSError):
        own.update(line.split(":", 2)[-1] for line in membership.read_text("utf-8", "replace").splitlines())
    for group in {above for path in map(PurePosixPath, own) for above in (path, *path.parents)}:
        version_1 = [f"cpu/{group}/cpu.cfs_quota_us", f"cpu/{group}/cpu.cfs_period_us"]
        for names in ([f"./{group}/cpu.max"], version_1):
            # With no quota the first number is "max" or -1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (cgroups / name).read_bytes().split())
                cores = min(cores, quota / period) if quota > 0 else cores
    return max(1, int(cores))


def is_machines_fault(error: BaseException | None) -> bool:
    """Whether an error was raised while handling a full disk or the like."""
    while error is not None and not (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS):
        error = error.__cause__ or error.__context__
    return error is not None


async def find_trouble(runtime: Sequence[Path]) -> str:
    """Why no bot could run here now, or "" if the disk has room and the sandbox passes its probe."""
    try:
        if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_FREE_BYTES:
            return f"the disk of {tempfile.gettempdir()} is full"
        await open_sandbox(runtime)
    except (OSError, SandboxUnavailable) as error:
        return str(error)
    return ""
