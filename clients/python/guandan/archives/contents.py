"""Lists and reads what a handed-in file holds, and refuses what is unsafe or too big before any of it is unpacked."""

import io
import os
import posixpath
import re
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Final

MAX_BYTES: Final = 2000 * 2**20
MAX_FILES: Final = 10_000
MAX_DEPTH: Final = 32
MAX_RATIO: Final = 100
# A small table of zeros compresses far beyond the ratio, and does no harm.
_BYTES_AT_ANY_RATIO: Final = 16 * 2**20
_MAX_DIRECTORY_BYTES: Final = 4 * 2**20
_MAX_NAME_BYTES: Final = 255
_MAX_PATH_BYTES: Final = 1024
_CHUNK_BYTES: Final = 2**20

_JUNK: Final = frozenset(
    {"__macosx", ".ds_store", "icon\r", "thumbs.db", "desktop.ini", ".git", ".hg", ".svn", ".idea", ".vscode", ".venv"}
    | {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".ipynb_checkpoints"}
)
_OTHER_ARCHIVE_STARTS: Final = (b"Rar!", b"7z\xbc\xaf", b"\x1f\x8b", b"\xfd7zXZ")
_OTHER_ARCHIVE_SUFFIXES: Final = (".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst")
_ZIP_STARTS: Final = (b"PK\3\4", b"PK\5\6")
_ENCRYPTED: Final = 0x41
# What `zipfile` raises for a damaged file. OSError is a seek to a negative offset.
_DAMAGE_ERRORS: Final = (
    zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, OverflowError, ValueError, OSError
)  # fmt: skip


class BadArchive(ValueError):
    """A handed-in file that is refused. Its message is one line that names the cause and the cure."""


@dataclass(frozen=True)
class Member:
    """A file, or an empty folder."""

    path: PurePosixPath
    chunks: Callable[[], Iterator[bytes]] = lambda: iter(())
    is_folder: bool = False
    is_executable: bool = False


def shown(name: object) -> str:
    """A stranger's file name, short and safe to print."""
    text = str(name)
    return repr(text if len(text) <= 100 else f"{text[:40]}…{text[-59:]}")


def is_junk(path: PurePosixPath) -> bool:
    """Whether the path is, or lies in, something that a system, an editor or a tool left behind."""
    parts = [part.lower() for part in path.parts]
    # npm fills node_modules/.bin with links that no bot needs.
    return any(part in _JUNK or part.startswith("._") for part in parts) or "node_modules/.bin/" in f"{path}/"


def check_totals(count: int, size: int) -> None:
    if count > MAX_FILES:
        raise _too_many_files()
    if size > MAX_BYTES:
        raise BadArchive(f"it holds more than {MAX_BYTES >> 20:,} MB unpacked: leave out what the bot does not need")


@contextmanager
def open_contents(path: Path, file_name: str) -> Iterator[list[Member]]:
    """The members in order of path, without junk and without any top folders that hold them all."""
    with _ReadLimitedFile(io.FileIO(path)) as file:
        start, size = file.read(8), os.fstat(file.fileno()).st_size
        name = re.split(r"[/\\]", file_name)[-1].strip()
        is_zip = start.startswith(_ZIP_STARTS)
        if not size:
            raise BadArchive(f"{shown(name)} is empty")
        if start.startswith(_OTHER_ARCHIVE_STARTS) or (not is_zip and name.lower().endswith(_OTHER_ARCHIVE_SUFFIXES)):
            raise BadArchive(f"{shown(name)} is another kind of archive: make a zip of the bot's folder")
        if not is_zip and name.lower().endswith(".py"):
            check_totals(1, size)
            file.seek(0)
            stem = name[:-3] if re.fullmatch(r"\w[\w ().-]{0,60}", name[:-3]) else "bot"
            yield [Member(PurePosixPath(f"{stem}.py"), lambda: iter(partial(file.read, _CHUNK_BYTES), b""))]
        elif is_zip or name.lower().endswith(".zip"):
            with _open_zip(file) as archive:
                yield _without_top_folders(_members(archive, size))
        else:
            raise BadArchive(f"{shown(name)} is neither a zip nor a .py file: make a zip of the bot's folder")


class _ReadLimitedFile(io.BufferedReader):
    """`zipfile` reads a zip's whole directory in one call, so this is where a huge one can be refused unread."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _MAX_DIRECTORY_BYTES:
            raise _too_many_files()
        return super().read(size)


def _too_many_files() -> BadArchive:
    return BadArchive(f"it holds too many files (the limit is {MAX_FILES:,}): leave out what the bot does not need")


def _open_zip(file: _ReadLimitedFile) -> zipfile.ZipFile:
    # A zip need not say how its names are encoded. macOS writes UTF-8, and Chinese Windows writes GBK.
    for encoding in ("utf-8", "gbk"):
        try:
            return zipfile.ZipFile(file, metadata_encoding=encoding)
        except UnicodeDecodeError:
            continue
        except BadArchive:
            raise
        except _DAMAGE_ERRORS:
            raise BadArchive("the zip is damaged or incomplete, or is not a zip: make it again") from None
    raise BadArchive("a file name in the zip is neither UTF-8 nor GBK: rename the file with English letters")


def _members(archive: zipfile.ZipFile, zip_size: int) -> list[Member]:
    listed = [(_safe_path(info.orig_filename), info) for info in archive.infolist()]
    environments = {path.parent for path, _ in listed if path.name == "pyvenv.cfg" and path.parent.parts}
    files: dict[PurePosixPath, zipfile.ZipInfo] = {}
    folders: set[PurePosixPath] = set()
    size = 0
    for path, info in listed:
        if is_junk(path) or (environments and not environments.isdisjoint((path, *path.parents))) or not path.parts:
            continue
        if _check_kind(path, info) == stat.S_IFDIR:
            folders.add(path)
        elif files.setdefault(path, info) is not info:
            raise BadArchive(f"the zip holds {shown(path)} twice: make it again")
        size += info.file_size
        check_totals(len(files) + len(folders), size)
    if not files:
        raise BadArchive("the zip holds no files")
    # Files that share their compressed bytes claim more of them than the zip has.
    if sum(info.compress_size for info in files.values()) > zip_size:
        raise BadArchive("the zip is damaged, since its files overlap: make it again")
    if size > max(MAX_RATIO * zip_size, _BYTES_AT_ANY_RATIO):
        raise BadArchive(f"the zip unpacks to over {MAX_RATIO} times its size: leave out files that are mostly padding")
    parents: set[PurePosixPath] = set()
    for path in (*files, *folders):
        while (path := path.parent).parts and path not in parents:
            parents.add(path)
        check_totals(len(files) + len(parents), size)
    if clash := min(files.keys() & (parents | folders), default=None):
        raise BadArchive(f"the zip holds {shown(clash)} both as a file and as a folder: make it again")
    members = [Member(path, is_folder=True) for path in folders - parents]
    for path, info in files.items():
        is_executable = bool(info.external_attr >> 16 & stat.S_IXUSR)
        members.append(Member(path, partial(_chunks, archive, info), is_executable=is_executable))
    return sorted(members, key=lambda member: member.path.parts)


def _safe_path(name: str) -> PurePosixPath:
    if len(name.encode()) > _MAX_PATH_BYTES:
        raise BadArchive(f"the path {shown(name)} is over {_MAX_PATH_BYTES} bytes long: shorten it")
    # macOS writes an accented letter as two characters, and other systems as one.
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or re.search("(^|/)[A-Za-z]:", str(path)):
        raise BadArchive(f"the path {shown(name)} leaves the bot's folder: zip the folder itself")
    if len(path.parts) > MAX_DEPTH:
        raise BadArchive(f"the path {shown(name)} is over {MAX_DEPTH} folders deep: move the file up")
    if max(map(len, str(path).encode().split(b"/"))) > _MAX_NAME_BYTES:
        raise BadArchive(f"a name in {shown(name)} is over {_MAX_NAME_BYTES} bytes long: shorten it")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name) and not is_junk(path):
        raise BadArchive(f"the name {shown(name)} holds a control character: rename the file")
    return path


def _check_kind(path: PurePosixPath, info: zipfile.ZipInfo) -> int:
    """S_IFDIR or S_IFREG."""
    kind = stat.S_IFMT(info.external_attr >> 16)
    if kind not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise BadArchive(f"{shown(path)} is a link or a special file: put a plain copy in its place")
    if kind == stat.S_IFDIR or info.orig_filename.endswith(("/", "\\")):
        return stat.S_IFDIR
    if info.flag_bits & _ENCRYPTED:
        raise BadArchive("the zip is encrypted: make it again without a password")
    # `zipfile` puts no bound on the memory that the other methods take.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadArchive(f"{shown(path)} is compressed by an unusual method: make the zip again with Deflate")
    return stat.S_IFREG


def _without_top_folders(members: list[Member]) -> list[Member]:
    shared = PurePosixPath(posixpath.commonpath([member.path.parent for member in members])).parts
    return [replace(member, path=PurePosixPath(*member.path.parts[len(shared) :])) for member in members]


def _chunks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """`zipfile` stops at the size that the zip states, and then checks the file's checksum."""
    size = 0
    try:
        with archive.open(info) as file:
            while chunk := file.read(_CHUNK_BYTES):
                size += len(chunk)
                yield chunk
    except _DAMAGE_ERRORS:
        size = -1
    if size != info.file_size:
        raise BadArchive(f"the zip is damaged at {shown(info.orig_filename)}: make it again")
