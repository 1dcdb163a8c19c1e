"""Compiles the engine, the bots and the way of a move with mypyc when a wheel is built. They also run uncompiled.

GUANDAN_COMPILE is `auto` (compile if possible), `require` (fail otherwise) or `never`.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# What takes outside input stays interpreted, so that a value of the wrong type reaches the check that explains it.
# Frozen dataclasses do too: compiled, they are no quicker and cannot be pickled.
INTERPRETED = {"__init__", "build", "errors", "events", "match", "notation", "position", "rules"}
# What runs for every move. The rest of the server would only lengthen the build.
SERVER_MODULES = """
    server/table/encoding server/play_time server/lobby/loop server/lobby/handle
    server/services/bot_stream server/services/streams
    server/store/log_writer server/table/change server/table/clocks server/table/event_log server/table/moves
    server/table/state server/table/summary server/table/table server/table/lifecycle server/table/visibility
"""

# Whatever is installed, an older Guandan included, must not change the build. So libraries' values are untyped.
MYPY_SETTINGS = """
[mypy]
explicit_package_bases = True
no_site_packages = True
ignore_missing_imports = True
follow_imports = silent
follow_imports_for_stubs = True
"""

SETUP = """
import sys
from mypyc.build import mypycify
from setuptools import setup

modules = mypycify(sys.argv[1:], opt_level="2", debug_level="0", group_name="guandan.engine.compiled")
setup(name="guandan", packages=[], ext_modules=modules, script_args=["--quiet", "build_ext", "--build-lib", "lib"])
"""


class CompileHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [] if wanted() == "never" else self.config["compiler"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A compiled module would hide every later edit of its source.
        if version == "editable" or wanted() == "never":
            return
        self.scratch = tempfile.TemporaryDirectory(prefix="guandan-build-")
        try:
            built = compile_modules(Path(self.root), Path(self.scratch.name))
        except subprocess.CalledProcessError as failure:
            if wanted() == "require":
                sys.exit(f"{failure.output}\nGUANDAN_COMPILE=require, but the engine could not be compiled")
            cause = failure.output.strip().rpartition("\n")[2]
            self.app.display_warning(f"The engine could not be compiled, so it will run as pure Python: {cause}")
            return
        build_data["force_include"] |= built
        build_data["pure_python"] = False
        build_data["infer_tag"] = True


def wanted() -> str:
    choice = os.environ.get("GUANDAN_COMPILE") or "auto"
    if choice not in ("auto", "require", "never"):
        sys.exit(f"GUANDAN_COMPILE must be auto, require or never, not {choice!r}")
    return choice


def compile_modules(root: Path, scratch: Path) -> dict[str, str]:
    """Build in a copy, so that the checkout stays clean. Returns each library with its place in the wheel."""
    for part in ("engine", "proto", "server"):
        shutil.copytree(root / part / "guandan", scratch / "guandan", dirs_exist_ok=True)
    (scratch / "mypy.ini").write_text(MYPY_SETTINGS)
    sources = sorted((root / "engine").glob("guandan/*/*.py"))
    modules = [str(path.relative_to(root / "engine")) for path in sources if path.stem not in INTERPRETED]
    modules += [f"guandan/{name}.py" for name in SERVER_MODULES.split()]
    subprocess.run(
        [sys.executable, "-c", SETUP, *modules],
        cwd=scratch,
        check=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    lib = scratch / "lib"
    return {str(path): path.relative_to(lib).as_posix() for path in lib.rglob("*") if path.is_file()}
