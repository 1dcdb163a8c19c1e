import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests import needs

INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "guandan/windows").expanduser()
SOURCES = [needs.ROOT / part for part in ("engine", "proto", "server", "clients/python")]
SECONDS = 400


class Windows:
    """Runs Python for Windows under Wine, on this checkout's source."""

    def __init__(self):
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(INSTALLED),
            # Wine reads file names in this locale, and gives programs the code page of American Windows.
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(INSTALLED / "prefix"),
            "WINEDEBUG": "-all",
            # Microsoft's C library, which comes with Python, replaces Wine's. A crash does not start the debugger.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe=d",
            "WINEPATH": self.path(INSTALLED / "python"),
            "PYTHONPATH": ";".join(map(self.path, SOURCES)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.started = ExitStack()

    @staticmethod
    def path(path):
        return f"Z:{path}".replace("/", "\\")

    def start_python(self, *arguments, cwd):
        command = ["wine", INSTALLED / "python/python.exe", *map(str, arguments)]
        # Under Wine, Python cannot start with a file as a standard stream.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, cwd=cwd, env=self.environment, encoding="utf-8", **pipes)
        self.started.enter_context(process)
        self.started.callback(process.kill)
        return process

    def start_guandan(self, *arguments, cwd):
        return self.start_python("-m", "guandan.cli", *arguments, cwd=cwd)

    def guandan(self, *arguments, cwd, typed="", code=0):
        """Its output, or its errors if it is meant to fail."""
        process = self.start_guandan(*arguments, cwd=cwd)
        output, errors = process.communicate(typed, timeout=SECONDS)
        assert process.returncode == code and "Traceback" not in errors, output + errors
        return errors if code == 2 else output


@pytest.fixture(scope="module")
def windows():
    wine = needs.program("wine")
    if not (INSTALLED / ".installed").exists():
        needs.missing("Python for Windows is not installed: run .ci/install-windows-python")
    windows = Windows()
    # While one program runs, Wine's own services stay up. They would otherwise start again for each command.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": windows.environment}
    with subprocess.Popen([wine, "cmd"], stdin=subprocess.PIPE, **quiet):
        subprocess.run([wine, "cmd", "/c", "exit"], check=True, **quiet)
        with windows.started:
            yield windows
