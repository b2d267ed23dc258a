"""Open the app, and say what there is to say once the terminal is the user's again."""

from __future__ import annotations

import gc
import sys
from contextlib import suppress

from tether.host import Host


def open_app(
    host: Host, *, prompt: str | None, resume: str | None, continue_: bool, pick: bool = False
) -> int:
    """Returns the exit status."""
    gc.disable()  # imports make no garbage; the app turns it on again when it has loaded
    from tether_tui.app import TetherApp
    from tether_tui.paint import clean
    from tether_tui.visit import Visit

    visit = Visit(host, prompt, resume, resuming=continue_ or resume is not None, picking=pick)
    app = TetherApp(visit)
    app.run()
    gc.freeze()  # or the interpreter walks the whole heap on its way out
    with suppress(OSError):  # the terminal may be gone
        for line in visit.farewell:
            print(clean(line), file=sys.stderr)
    return visit.status or app.return_code or 0
