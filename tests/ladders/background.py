"""A `guandan` command that runs while a test goes on."""

import os
import subprocess
import time
from contextlib import suppress

import psutil

from tests.processes import GUANDAN

WAIT_SECONDS = 150


class Background:
    """Its output and errors go to the file `log`."""

    def __init__(self, log, *arguments, **environment):
        self.log = log
        with log.open("wb") as file:
            command = [*GUANDAN, *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.output)

    @property
    def output(self):
        return self.log.read_text(encoding="utf-8")

    @property
    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def wait_for(self, text):
        """Returns the output so far."""
        wait_until(lambda: self.process.poll() is not None or text in self.output)
        assert text in self.output
        return self.output


def wait_until(condition):
    deadline = time.monotonic() + WAIT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
