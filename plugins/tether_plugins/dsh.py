"""The `dsh` row: DSH's own sessions are listed, viewed and resumed as copies. Nothing in its home is written."""

from os.path import expanduser

from tether.host import HOST
from tether.kernel import Context
from tether.session import STORES
from tether.session.logfile import LogFiles

inject = (HOST, STORES)


def apply(ctx: Context, config: object) -> None:
    host = ctx.use(HOST)
    home = host.cwd / expanduser(host.env.get("DSH_HOME") or "~/.dsh")
    ctx.use(STORES).register(LogFiles("dsh", home / "sessions"))
