"""Where the conformance cases are. They are not part of the project, so their tests skip without them."""

import importlib
import os
import sys
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("TETHER_SHARED") or Path(__file__).parents[2] / "shared").resolve()


def conformance(test):
    skip = pytest.mark.skipif(not SHARED.is_dir(), reason="TETHER_SHARED names no folder")
    return pytest.mark.conformance(skip(test))


def shared_tool(name):
    """Import a module of `tools/`. Call it inside a test."""
    if (tools := str(SHARED / "tools")) not in sys.path:
        sys.path.append(tools)
    return importlib.import_module(name)
