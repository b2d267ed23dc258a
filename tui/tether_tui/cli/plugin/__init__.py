"""`tether plugin`: start a plugin, see the tree that runs, or put one plugin through its paces."""

from __future__ import annotations

import argparse
import gc
import shlex

from tether.host import Host
from tether_plugins.launch.folders import home_folder, project_folder
from tether_plugins.scaffold import new_plugin, path_of_test
from tether_tui.cli import status
from tether_tui.cli.output import print_lines


def run_plugin(host: Host, args: argparse.Namespace) -> int:
    gc.enable()
    if args.action == "new":
        return _new(host, args.name, in_home=args.home)
    if args.action == "list":
        from tether_tui.cli.plugin.listing import list_plugins

        return list_plugins(host, as_json=args.json)
    from tether_tui.cli.plugin.check import check_plugin

    return check_plugin(host, args.plugin)


def _new(host: Host, name: str, *, in_home: bool) -> int:
    project = None if in_home else project_folder(host)
    path = new_plugin((project or home_folder(host)).plugin_folder, name)
    path = path.relative_to(host.cwd) if project else path
    test = path_of_test(path)
    print_lines(
        [
            f"Created {path} and {test}",
            "",
            f"Try it:   run tether, {'trust the file, ' if project else ''}and type /{name}-hello",
            "          Keep it open: each save of the file takes effect at once.",
            f"Check it: tether plugin check {shlex.quote(str(path))}",
            f"Test it:  pytest {shlex.quote(str(test))}",
        ]
    )
    return status.DONE
