"""What a launched bot inherits: where its tools are and how to speak, by name, and so no secret."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Final

_PLAIN: Final = frozenset(
    {"HOME", "USER", "LANG", "LANGUAGE", "TZ", "TMPDIR", "PYTHONUTF8", "PYTHONHASHSEED", "PYTHONDONTWRITEBYTECODE"}
    | {"VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "DOTNET_ROOT", "GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE"}
    | {"CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}
    | {"GUANDAN_NJUPT_PORT"}
)
_PATH_LISTS: Final = ("PATH", "PYTHONPATH", "NODE_PATH", "CLASSPATH", "LD_LIBRARY_PATH", "GUANDAN_TLS_CA")


def inherited_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in _PLAIN or name.startswith("LC_")}
    for name in _PATH_LISTS:
        if paths := os.environ.get(name):
            # The bot starts in another folder.
            kept[name] = os.pathsep.join(str(Path(path).absolute()) for path in paths.split(os.pathsep))
    # Output that waits in a buffer is lost when a bot is killed.
    return kept | {"PYTHONUNBUFFERED": "1"}
