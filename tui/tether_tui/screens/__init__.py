"""Screens lay out widgets. They import nothing heavy, so the first paint never waits for the core."""
