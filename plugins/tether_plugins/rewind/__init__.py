"""Go back to before a prompt: where to fork, and which of the agent's changes to files can be undone."""

from tether_plugins.rewind.history import Prompt, prompts
from tether_plugins.rewind.plan import Conflict, Irreversible, Restore, Rewind, plan_rewind
from tether_plugins.rewind.undoing import restore

__all__ = ["Conflict", "Irreversible", "Prompt", "Restore", "Rewind", "plan_rewind", "prompts", "restore"]
