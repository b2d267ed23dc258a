"""The grammar of the command line. A first word that names no command is a prompt for the app."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from tether import __version__
from tether.host import Host, Preset

COMMANDS = {
    "run": "do one task with no screen",
    "config": "print the plugin tree, with the layer that set each row",
}
_TAKE_A_VALUE = ("--model", "--context-window", "--permission", "--backend", "--patch", "--resume")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    command, rest = _split_command(argv)
    return _parser(command).parse_args(rest, argparse.Namespace(command=command))


def host_of(args: argparse.Namespace) -> Host:
    return Host(
        model=getattr(args, "model", None),
        context_window=getattr(args, "context_window", None),
        permission=getattr(args, "permission", None),
        backend=getattr(args, "backend", None),
        patches=tuple(path.absolute() for path in args.patch),
        safe=args.safe,
    )


def _split_command(argv: Sequence[str]) -> tuple[str | None, list[str]]:
    """Options may stand on either side of the command."""
    for index, word in enumerate(argv):
        if index and argv[index - 1] in _TAKE_A_VALUE:
            continue
        if word in COMMANDS:
            return word, [*argv[:index], *argv[index + 1 :]]
        if word == "--" or not word.startswith("-"):
            break
    return None, list(argv)


def _parser(command: str | None) -> argparse.ArgumentParser:
    if command:
        parser = argparse.ArgumentParser(
            f"tether {command}", description=COMMANDS[command], allow_abbrev=False
        )
    else:
        parser = argparse.ArgumentParser(
            "tether",
            description="A coding agent in your terminal. With no command it opens the full-screen app.",
            epilog="commands:\n" + "\n".join(f"  tether {name:<8}{text}" for name, text in COMMANDS.items()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        parser.add_argument("prompt", nargs="?", metavar="PROMPT", help="send this at once")
        parser.add_argument("--version", action="version", version=f"tether {__version__}")
    if command == "run":
        parser.add_argument("task", metavar="TASK", help="what to do; - reads it from stdin")
        parser.add_argument("--json", action="store_true", help="print the header, then each new record")
    if command in (None, "run"):
        _add_session_options(parser)
    add = parser.add_argument
    add(
        "--patch",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="apply this patch last; repeatable",
    )
    add("--safe", action="store_true", help="load built-in plugins only")
    return parser


def _add_session_options(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group().add_argument
    which("--continue", dest="continue_", action="store_true", help="resume this folder's newest session")
    which("--resume", nargs="?", const="", metavar="SESSION", help="resume by id, id prefix or path of a log")
    add = parser.add_argument
    add("--model", metavar="PROVIDER/MODEL", help="for example deepseek/deepseek-flash")
    add(
        "--context-window", type=_positive, metavar="TOKENS", help="for a server that does not report its own"
    )
    add("--permission", choices=get_args(Preset), help="what tools may do unasked (default: workspace-write)")
    add("--backend", metavar="STORE", help="where a new session is stored (default: jsonl)")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
