"""Ties the running plugins to the screen. All of it loads behind the first paint."""
