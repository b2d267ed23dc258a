"""The command line and the full-screen app."""

from pathlib import Path

LAYER = Path(__file__).with_name("screen.yml")
"""The rows that only the app mounts."""
