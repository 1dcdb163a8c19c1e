"""Picks the screen that suits the terminal, or the lack of one."""

from __future__ import annotations

import os
import sys

from guandan.client import retries
from guandan.terminal.scene import Scene


async def show(scene: Scene, *, plain: bool = False) -> None:
    """Returns when the person leaves. Raises `ClientError` if the table is lost."""
    is_capable = os.environ.get("TERM") != "dumb" and sys.stdout.encoding.lower().startswith("utf")
    if os.isatty(0) and os.isatty(1) and is_capable and not plain:
        from guandan.terminal.full_screen import FullScreen

        # A log line would be drawn over the table, whose prompt says when it is reconnecting.
        retries.log.disabled = True
        try:
            await FullScreen(scene).show()
        finally:
            retries.log.disabled = False
    else:
        from guandan.terminal.plain_screen import PlainScreen

        await PlainScreen(scene).show()
