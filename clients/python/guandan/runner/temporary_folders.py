"""Temporary folders that do not pile up when processes are killed.

Each is locked while its maker lives. Making one removes those of this user that are no longer locked.
"""

import os
import shutil
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Final

_PREFIX: Final = "guandan-"
# Only a folder with this file is ever removed by another process, so a user's own with a similar name is safe.
_MARKER: Final = ".guandan-temporary"


class TemporaryFolder:
    """`path` is removed at the end of a `with` block, or else when this object is collected or the process exits."""

    def __init__(self, purpose: str) -> None:
        _remove_abandoned()
        self.path = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{purpose}-"))
        self._lock = _lock(self.path)
        self._release = weakref.finalize(self, _release, self.path, self._lock, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self._release()

    def keep(self) -> None:
        """Leave the folder for the user."""
        if self._release.detach():
            _unmark_and_unlock(self.path, self._lock)


if sys.platform == "win32":
    # A file cannot be deleted while it is open, so the open marker is the lock.

    def _lock(folder: Path) -> int:
        return os.open(folder / _MARKER, os.O_CREAT | os.O_WRONLY)

    def _unmark_and_unlock(folder: Path, lock: int) -> None:
        os.close(lock)
        (folder / _MARKER).unlink(missing_ok=True)

    def _remove_if_abandoned(folder: Path) -> None:
        (folder / _MARKER).unlink()
        _remove(folder)

else:
    import fcntl

    def _lock(folder: Path) -> int:
        lock = os.open(folder, os.O_RDONLY)
        # Some network file systems cannot lock a folder. It is then left unmarked.
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / _MARKER).touch()
        return lock

    def _unmark_and_unlock(folder: Path, lock: int) -> None:
        (folder / _MARKER).unlink(missing_ok=True)
        os.close(lock)

    def _remove_if_abandoned(folder: Path) -> None:
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if os.fstat(lock).st_uid == os.geteuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if (folder / _MARKER).exists():
                    _remove(folder)
        finally:
            os.close(lock)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            _remove_if_abandoned(folder)


def _release(folder: Path, lock: int, maker_pid: int) -> None:
    if os.getpid() == maker_pid:
        os.close(lock)
        _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # A build may leave folders that are read-only, as Go does. Windows also keeps a file that is read-only.
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (folders + files if sys.platform == "win32" else folders)):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
