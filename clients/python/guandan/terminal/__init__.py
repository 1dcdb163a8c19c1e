"""The table in a terminal. A `Scene` says what to show and takes typed lines; `show` puts one on the screen."""

import os
import sys

from guandan.client import retries
from guandan.terminal.plain_screen import PlainScreen
from guandan.terminal.scene import Scene


async def show(scene: Scene, *, plain: bool = False) -> None:
    """Show a scene until the person leaves. Raises `ClientError` if the match can no longer be followed."""
    can_draw = os.environ.get("TERM") != "dumb" and sys.stdout.encoding.lower().startswith("utf")
    if os.isatty(0) and os.isatty(1) and can_draw and not plain:
        from guandan.terminal.full_screen import FullScreen

        # A log line would be drawn over the table, whose prompt says when it is reconnecting.
        retries.log.disabled = True
        try:
            await FullScreen(scene).show()
        finally:
            retries.log.disabled = False
    else:
        await PlainScreen(scene).show()
