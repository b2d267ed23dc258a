"""Test a plugin against the real core: only the model is fake."""

from tether.testing.app import SCRIPTED, App, running
from tether.testing.model import Say, ScriptedModel, use

__all__ = ["SCRIPTED", "App", "Say", "ScriptedModel", "running", "use"]
