"""A drill, told one step at a time. The engine never waits for the reader; this only decides how much to show."""

from __future__ import annotations

from collections.abc import Iterator

from tether_plugins.drill import Drill, Phase, Tail
from tether_plugins.drill.result import PHASES
from tether_tui.drill.ledger import Ledger
from tether_tui.drill.runs import Run

STEPS = (*PHASES, "report")
RUN, KILL, TAIL, INSPECT, LOAD, RESUME, FORK, REPORT = range(len(STEPS))

_RECORD_S, _FLUSH_S, _PHASE_S = 0.09, 0.35, 2.5


class Story:
    def __init__(self, run: Run, step: int = RUN) -> None:
        self._run = run
        self.playing = False
        self._wanted = step
        """It may be ahead of the drill, which then catches up."""
        self._frame = 0

    @property
    def drill(self) -> Drill:
        return self._run.drill

    @property
    def step(self) -> int:
        return max(at for at in self._reached() if at <= self._wanted)

    @property
    def running(self) -> bool:
        """Whether the run is still being played back."""
        return self.step == RUN and (self.phase(RUN) is None or self._frame < len(self._frames()) - 1)

    @property
    def refused(self) -> bool:
        """Whether the log was found damaged."""
        return bool(self.drill.fields.get("inspect", {}).get("refused"))

    def phase(self, step: int) -> Phase | None:
        return next((phase for phase in self.drill.phases if phase.name == STEPS[step]), None)

    def go(self, step: int) -> None:
        self._wanted = step

    def forward(self) -> None:
        later = [at for at in self._reached() if at > self._wanted]
        self._wanted = min(later, default=min(self._wanted + 1, REPORT))

    def back(self) -> None:
        self._wanted = max((at for at in self._reached() if at < self.step), default=RUN)
        self._frame = len(self._frames())

    def toggle_play(self) -> None:
        self.playing = not self.playing
        if self.playing and self.step == REPORT:
            self._wanted, self._frame = RUN, 0

    def pause(self) -> float | None:
        """Seconds until `tick`. None when nothing moves by itself."""
        frames = self._frames()
        if self.step == RUN and self._frame < len(frames) - 1:
            return _FLUSH_S if frames[self._frame + 1][1] > frames[self._frame][1] else _RECORD_S
        return _PHASE_S if self.playing and self.step < self._reached()[-1] else None

    def tick(self) -> None:
        if self.running:
            self._frame += 1
        else:
            self.forward()
            self.playing = self.playing and self._wanted < REPORT

    def ledger(self) -> Ledger:
        drill, step = self.drill, self.step
        edge = len(drill.disk) or self._frames()[-1][1]  # the disk is read only once the child is dead
        if step == RUN:
            frames = self._frames()
            held, saved = frames[min(self._frame, len(frames) - 1)]
            return Ledger(drill.memory[:held], saved, edge)
        return Ledger(
            drill.memory,
            edge,
            edge,
            killed=True,
            tail=drill.tail if step >= TAIL else Tail(),
            inspected=drill.inspected if step >= INSPECT else None,
            loaded=drill.loaded if step >= LOAD else None,
            resumed=drill.resumed if step >= RESUME else (),
            refused=self.refused,
        )

    def _reached(self) -> list[int]:
        later = [at for at in range(KILL, REPORT) if self.phase(at)]
        return [RUN, *later, *[REPORT] * self.drill.finished]

    def _frames(self) -> list[tuple[int, int]]:
        return [(0, 0), *_one_by_one(self.drill.saves)]


def _one_by_one(saves: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Records in memory and on disk: each record appears by itself, and a write saves many at once."""
    held = saved = 0
    for next_held, next_saved in saves:
        yield from ((count, saved) for count in range(held + 1, next_held + 1))
        if next_saved != saved:
            yield next_held, next_saved
        held, saved = next_held, next_saved
