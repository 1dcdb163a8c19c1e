"""Imports a bot's file under a name that the bot's own `multiprocessing` workers can import too."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Final

_FILE_VARIABLE: Final = "GUANDAN_BOT_FILE"


def import_bot_file(path: Path) -> ModuleType:
    """The module can import its neighbours. It is named after the file, unless that name is taken or has a dot."""
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    # A file called random.py must not take the place of the real module, here or in a worker.
    sys.path.insert(len(sys.path) if is_taken else 0, str(path.parent))
    if not is_taken and "." not in path.stem:
        return _run_as(path.stem, path)
    os.environ[_FILE_VARIABLE] = str(path)
    return _run_as("guandan.client.renamed_bot", path)


def import_in_worker(name: str) -> None:
    if file := os.environ.get(_FILE_VARIABLE):
        _run_as(name, Path(file))


def _run_as(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
