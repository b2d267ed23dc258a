"""A status item on the screen. Once it has raised it is not asked again, and its error stands in its place."""

from __future__ import annotations

from collections.abc import Callable

from tether_tui.paint import Line
from tether_tui.paint.drawn import MISTAKES, as_line, blame
from tether_tui.panes import Scene


class ShownItem:
    def __init__(
        self, name: str, render: Callable[[Scene], object], scene: Scene, changed: Callable[[], None]
    ) -> None:
        self._name, self._render, self._scene, self._changed = name, render, scene, changed
        self._failure: Line | None = None

    def __call__(self) -> Line:
        if self._failure is None:
            try:
                return as_line(self._render(self._scene), self._render)
            except MISTAKES as error:
                cause = blame(error)
                self._failure = Line((f"✗ {self._name}", "error"), (f" {cause}", "muted"))
                # The status line may have no room for the cause.
                self._scene.note(Line(("✗ ", "error"), f"The status item {self._name} failed: {cause}"))
                self._changed()
        return self._failure
