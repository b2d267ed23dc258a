"""The command line and the full-screen app."""

from pathlib import Path

LAYER = Path(__file__).with_name("screen.yml")
"""The rows that only the app mounts."""
SCREEN_SERVICES = ("screen", "panes", "status-items", "keys", "renderers")
"""The services that only the app has. A plugin that waits for one is no problem where there is no screen."""
