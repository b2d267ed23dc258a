"""The context pane: how full the model's window is, and with what. `~` marks an estimate."""

from __future__ import annotations

import math

from tether.kernel import Context
from tether.session.views import PRESSURE, Pressure
from tether_tui.paint import Line, Row, quantity
from tether_tui.panes import PANES, Pane

inject = (PANES,)


class ContextPane(Pane):
    projections = (PRESSURE,)

    def heading(self, width: int) -> list[Line]:
        pressure = self.log.view(PRESSURE)
        text = _tokens(pressure) if pressure.total else ""
        if pressure.window:
            text += f" of {quantity(pressure.window)}"
        if pressure.cache_share is not None:
            text += f", cache {pressure.cache_share:.0%}"
        return [Line(("Context ", "bold"), (text, "muted"))]

    def rows(self, index: int, width: int) -> list[Row]:
        pressure, rows = self.log.view(PRESSURE), []
        if pressure.window:
            share, room = pressure.total / pressure.window, width - 5
            filled = min(math.ceil(share * room), room)
            bar = Line(("━" * filled, _style(share) or "accent"), ("━" * (room - filled), "rule"))
            rows.append(bar.add(f"{share:>5.0%}", _style(share) or "muted").clip(width))
        parts = [f"{name} ~{quantity(size)}" for name, size in pressure.parts.most_common() if size > 0]
        for start in (0, 3):
            rows.append(Line(("  ".join(parts[start : start + 3]), "muted")).clip(width))
        return rows

    def summary(self) -> Line:
        pressure = self.log.view(PRESSURE)
        if not pressure.window:
            return Line((f"ctx {_tokens(pressure)}", "muted"))
        share = pressure.total / pressure.window
        return Line((f"ctx {'~' * pressure.estimated}{share:.0%}", _style(share) or "muted"))


def _tokens(pressure: Pressure) -> str:
    return "~" * (pressure.estimated and pressure.total > 0) + quantity(pressure.total)


def _style(share: float) -> str:
    return "error" if share >= 0.95 else "warning" if share >= 0.8 else ""


def apply(ctx: Context, config: object) -> None:
    ctx.use(PANES).register("context", ContextPane, order=30, height=4)
