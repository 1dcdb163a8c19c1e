"""The first admin token, which is handed over in a file."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import NamedTemporaryFile

import structlog

from guandan.server.access.callers import Grant, Role
from guandan.server.access.tokens import TokenDeriver, Tokens
from guandan.server.errors import CannotStart


async def ensure_admin_token(path: Path, tokens: Tokens) -> str:
    """Create an admin token if there is none. Returns what the file holds, or "" if it was removed."""
    try:
        if await tokens.has_admin():
            return path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
        token = TokenDeriver().token(Grant(Role.ADMIN))
        # The file comes first: after a crash in between, the next start simply makes another.
        with NamedTemporaryFile("w", dir=path.parent, prefix=f"{path.name}.", delete=False) as file:
            print(token.secret, file=file, flush=True)
            os.fsync(file.fileno())
        Path(file.name).replace(path)
    except OSError as error:
        raise CannotStart(f"cannot use the admin token file {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise CannotStart(f"cannot read the admin token file {path}: save it as UTF-8") from None
    await tokens.add(token)
    structlog.get_logger().info("admin token created", path=str(path.resolve()))
    return token.secret
