"""Test a plugin against the real core: only the model is fake."""

from tether.testing.app import SCRIPTED, App, running
from tether.testing.model import Say, ScriptedModel, use
from tether.testing.replay import assert_replays
from tether.testing.trial import BUILT_IN, Trial, trying

__all__ = [
    "BUILT_IN",
    "SCRIPTED",
    "App",
    "Say",
    "ScriptedModel",
    "Trial",
    "assert_replays",
    "running",
    "trying",
    "use",
]
