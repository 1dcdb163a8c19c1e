"""The folders that every slot may read: the system's programs, this Python with the SDK, and those that were named."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Self

import guandan
from guandan.runner.sandbox.limits import SandboxUnavailable

_SYSTEM: Final = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
_SYSTEM_SETTINGS: Final = ("etc/alternatives", "etc/ld.so.cache", "etc/localtime", "etc/java*")
_SYSTEM_PATH: Final = ("/usr/local/bin", "/usr/bin", "/bin")
_NEVER_SHOWN: Final = ("/proc", "/sys", "/dev", "/run", "/etc")
_SERVER_FILES: Final = ("guandan.db", "*admin-token*")


@dataclass(frozen=True)
class Runtime:
    folders: tuple[Path, ...]
    """Each is mounted read-only at its own path."""
    search_path: str
    python: str
    """The Python that runs Python bots."""
    import_path: tuple[str, ...]
    """Where any Python in the sandbox finds the SDK, after its own packages."""

    @classmethod
    def find(cls, named: Sequence[Path]) -> Self:
        named = [Path(os.path.normpath(Path(folder).absolute())) for folder in named]
        for folder in named:
            if not folder.is_dir():
                raise SandboxUnavailable(
                    f"the runtime {folder} is not a folder: name a virtual environment or a folder"
                )
        # Of an editable install only the packages are shown, since the checkout around them may hold a database.
        packages = [Path(folder) for folder in guandan.__path__ if Path(folder).is_dir()]
        libraries = [Path(folder) for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
        pythons = [python for folder in named if (python := folder / "bin/python").exists()]
        wanted = [path for pattern in (*_SYSTEM, *_SYSTEM_SETTINGS) for path in sorted(Path("/").glob(pattern))]
        wanted += [Path(sys.prefix), Path(sys.base_prefix), *packages, *libraries, *named]
        wanted += [home for python in (Path(sys.executable), *pythons) for home in _installations(python)]
        folders = _outermost(path for each in wanted if each.exists() for path in (each, each.resolve()))
        for folder in folders:
            if secret := private_content(folder):
                raise SandboxUnavailable(
                    f"bots could read {secret}, which is in {folder}, a part of their runtime: keep the two apart"
                )
        inherited = [Path(folder) for folder in os.get_exec_path() if _is_inside(Path(folder), folders)]
        programs = [*(folder / "bin" for folder in named), Path(sys.executable).parent, *inherited, *_SYSTEM_PATH]
        return cls(
            folders,
            os.pathsep.join(dict.fromkeys(map(str, programs))),
            str(pythons[0]) if pythons else sys.executable,
            tuple(dict.fromkeys(map(str, [*(package.parent for package in packages), *libraries]))),
        )

    def shows(self, path: Path) -> bool:
        return _is_inside(path, self.folders)

    def translate(self, word: str) -> str:
        """A word of a command as the sandbox needs it, where it names a program that was found outside."""
        if word == sys.executable:
            return self.python
        name = word.rpartition("/")[2]
        if word.startswith("/") and word == shutil.which(name):
            return shutil.which(name, path=self.search_path) or word
        return word


def private_content(folder: Path) -> Path | None:
    """Something of the organiser's that the folder is known to hold."""
    database = os.environ.get("GUANDAN_DATABASE", "").removeprefix("sqlite:///")
    private = [Path.cwd(), Path(os.path.expanduser("~")), Path(tempfile.gettempdir()), *map(Path, _NEVER_SHOWN)]  # noqa: PTH111
    private += [Path(database)] if database else []
    held = [path for path in private if path.resolve().is_relative_to(folder.resolve())]
    # A service account's home, or a container's first folder, may be a system folder that holds nothing private.
    system = [path for path in held if path.resolve().parent == Path("/usr")]
    server_files = [path for place in (folder, *system) for pattern in _SERVER_FILES for path in place.glob(pattern)]
    return next(iter([path for path in held if path not in system] + server_files), None)


def _installations(python: Path) -> Iterable[Path]:
    """The folders above each `bin` on the chain of links from a virtual environment's Python to the real one."""
    settings = python.parent.parent / "pyvenv.cfg"
    lines = settings.read_text(encoding="utf-8", errors="replace").splitlines() if settings.is_file() else []
    homes = [Path(line.partition("=")[2].strip()) for line in lines if line.partition("=")[0].strip() == "home"]
    for folder in (*homes, python.resolve().parent):
        # A Python in /bin, ~/bin or ~/.local/bin is only a link, and what lies beside it is not part of it.
        is_installation = any(folder.parent.glob("lib*/python3*/os.py")) and folder.parent != Path("/")
        yield from [folder.parent] if is_installation else folder.glob("python3*")


def _is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not _is_inside(path, kept):
            kept.append(path)
    return tuple(kept)
