"""Wheels and virtual environments outside the checkout."""

import os
import subprocess
import sys
import venv

from tests.needs import ROOT

SDK = ROOT / "clients/python"

IMPORT_EVERY_MODULE = """
import importlib.util, pkgutil, guandan
# The first two need an extra, and job objects need Windows.
left_out = ("guandan.env", "guandan.training", "guandan.supervisor.job_")
if not importlib.util.find_spec("numpy"):
    left_out += ("guandan.bots.expert.",)
for module in pkgutil.walk_packages(guandan.__path__, "guandan."):
    if not module.name.startswith(left_out) and not module.name.endswith(("__main__", "__mypyc")):
        importlib.import_module(module.name)
        print(module.name.split(".")[1])
"""

# Nothing is installed with bytecode, so the first process writes it for those that follow.
WRITING_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


def pip(*arguments, **variables):
    """GUANDAN_COMPILE is unset unless it is given. Errors are in `stdout` too."""
    command = [sys.executable, "-m", "pip", *map(str, arguments)]
    # Writing bytecode for all of mypy takes longer than a build gains from it.
    environment = os.environ | {"GUANDAN_COMPILE": "", "PIP_COMPILE": "0"} | WRITING_BYTECODE | variables
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def build_wheel(project, folder, **variables):
    built = pip("wheel", "--no-deps", "--wheel-dir", folder, project, **variables)
    assert built.returncode == 0, built.stdout
    [wheel] = folder.glob("*.whl")
    return wheel


class Venv:
    """Starts empty, without even pip."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.python = folder / "bin/python"
        [self.site_packages] = folder.glob("lib/*/site-packages")

    def pip(self, *arguments, **variables):
        done = pip("--python", self.python, *arguments, **variables)
        assert done.returncode == 0, done.stdout

    def install(self, *arguments, **variables):
        self.pip("install", *arguments, **variables)

    def run(self, program, *arguments, **options):
        command = [self.folder / "bin" / program, *arguments]
        return subprocess.run(command, env=os.environ | WRITING_BYTECODE, text=True, **options)

    def output_of(self, code):
        done = self.run("python", "-c", code, cwd=self.folder, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def import_every_module(self):
        """Returns the names of the packages in `guandan`."""
        return set(self.output_of(IMPORT_EVERY_MODULE).split())
