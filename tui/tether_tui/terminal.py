"""The `terminal-guard` row: the terminal is the user's again even after a SIGKILL."""

from __future__ import annotations

import os
import shlex
from contextlib import ExitStack

from textual._context import active_app

from tether.kernel import Context
from tether_plugins.guardian import GUARDIAN
from tether_tui.driver import RESTORE_TITLE
from tether_tui.service import SCREEN

inject = (GUARDIAN, SCREEN)

_MODES = (1000, 1003, 1015, 1006, 1004, 2004, 2026, 2048)
"""The mouse, focus reports, bracketed paste, synchronised output and resize reports."""
_UNDO = (
    "".join(f"\x1b[?{mode}l" for mode in _MODES)
    + f"\x1b[<u\x1b[0m\x1b[?7h\x1b[?1049l\x1b[?25h{RESTORE_TITLE}"
)
_FAREWELL = "\r\ntether was killed. Press Enter for a prompt. To go on: tether --continue\r\n"


def restoring(device: str) -> str:
    """Most shells have set their own modes by now, and keep them: only the app's turn signals off."""
    tty = shlex.quote(device)
    return (
        f"case $(stty -a <{tty}) in *-isig*) stty echo icanon iexten isig icrnl ixon <{tty};; esac\n"
        f"printf %s {shlex.quote(_UNDO + _FAREWELL)} >{tty}"
    )


def apply(ctx: Context, config: object) -> None:
    if (app := active_app.get(None)) and not app.is_headless:
        guard = ExitStack()
        guard.enter_context(ctx.use(GUARDIAN).on_death(restoring(os.ttyname(0))))
        ctx.effect(lambda: guard.close)
