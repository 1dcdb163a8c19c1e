"""Copies a folder whose contents a stranger chose."""

# ruff: noqa: PTH101, PTH102, PTH108, PTH115, PTH118, PTH123, PTH211
import errno
import os
import stat
import sys

BLOCK_BYTES = 4096
# `shutil.rmtree` recurses, so it cannot remove a much deeper copy.
_DEEPEST = 200
# It is half of what Linux allows, so that a copy can be copied again to a folder with a longer name.
_LONGEST_PATH_BYTES = 2048
if sys.platform == "win32":
    _READ_FLAGS = os.O_RDONLY | os.O_BINARY
else:
    _READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def copy_folder(
    source: str, target: str, *, owner: int = -1, most_bytes: float = float("inf"), leave_out: str = ""
) -> int:
    """Copy into `target`, which must be missing or empty, and return the size. Raises `OSError`.

    No link is followed. Special files, and links that lead out of the folder, are left out. Of a file's permissions
    only "executable" is kept. `leave_out` names a folder that is not copied, should it be inside `source`.
    """
    os.makedirs(target, exist_ok=True)  # noqa: PTH103
    if sys.platform != "win32":
        os.chown(target, owner, owner)
    target = os.path.realpath(target)
    size, pending, links = 0, [(source, target)], []
    left_out = [os.stat(path) for path in (target, leave_out) if path]  # noqa: PTH116
    while pending:
        folder, copy = pending.pop()
        for entry in list(os.scandir(folder)):
            # On Windows, `entry.stat` leaves out what `samestat` compares.
            status, path = os.lstat(entry.path), os.path.join(copy, entry.name)
            size += BLOCK_BYTES + (status.st_size if stat.S_ISREG(status.st_mode) else 0)
            if size > most_bytes:
                raise OSError(errno.EDQUOT, f"they are larger than {most_bytes / 2**20:.0f} MB")
            inner_path = os.fsencode(path[len(target) :])
            if inner_path.count(os.sep.encode()) > _DEEPEST or len(inner_path) > _LONGEST_PATH_BYTES:
                raise OSError(errno.ELOOP, "their folders are nested too deeply")
            if stat.S_ISDIR(status.st_mode) and not any(os.path.samestat(status, other) for other in left_out):
                os.mkdir(path)
                os.chmod(path, 0o755)
                pending.append((entry.path, path))
            elif stat.S_ISREG(status.st_mode):
                _copy_file(entry.path, path, status)
            elif stat.S_ISLNK(status.st_mode) and not (destination := os.readlink(entry.path)).startswith("/"):
                os.symlink(destination, path)
                links.append(path)
            else:
                continue
            if sys.platform != "win32":
                os.chown(path, owner, owner, follow_symlinks=False)
    for path in [link for link in links if not _stays_inside(link, target)]:
        os.unlink(path)
    return size


def _stays_inside(link: str, folder: str) -> bool:
    try:
        return f"{os.path.realpath(link, strict=True)}{os.sep}".startswith(f"{folder}{os.sep}")
    except (OSError, RecursionError):
        return False


def _copy_file(source: str, target: str, status: os.stat_result) -> None:
    with (
        open(os.open(source, _READ_FLAGS), "rb", buffering=0) as reader,
        open(target, "xb") as writer,
    ):
        while chunk := reader.read(2**20):
            writer.write(chunk)
    os.chmod(target, 0o755 if status.st_mode & stat.S_IXUSR else 0o644)
    # Python's bytecode files and `make` both depend on the times.
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
