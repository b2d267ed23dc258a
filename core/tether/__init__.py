"""The core of tether: kernel, session log, seams and agent loop. It has no screen."""

__version__ = "0.1.0"
