"""The tail phase: what the kill left on disk and in the workspace, before anything is allowed to repair it."""

from __future__ import annotations

from collections.abc import Sequence

from tether.kernel import TREE, Context
from tether.session import LIBRARY, TOOL_CALL, TOOL_RESULT, TURN_END, Listed, Record
from tether_plugins.drill.disk import on_disk
from tether_plugins.drill.job import Job
from tether_plugins.drill.kill import Missed
from tether_plugins.drill.points import point_named
from tether_plugins.drill.result import Drill
from tether_plugins.drill.scenario import PROMPT, scenario_for
from tether_plugins.drill.traps import Stop

_CHECKPOINT = "Saving before acting is the work of the `checkpoint` row: is it disabled?"


class Evidence:
    def __init__(self, ctx: Context, job: Job, drill: Drill, orphans: list[str] | None) -> None:
        if drill.header is None:
            raise Missed("The child opened no session.")
        self.ctx = ctx
        self.host = job.host
        self.drill = drill
        self.header = drill.header
        self.point = point_named(job.point)
        self.files = on_disk(job.host, self.header.id)
        self.scenario = scenario_for(ctx, job.point, job.host.cwd)
        self.effects = self.scenario.effects()
        self._orphans = orphans

    def entry(self) -> Listed:
        return self.ctx.use(LIBRARY).find(self.header.id)

    def read_tail(self, stop: Stop) -> None:
        drill = self.drill
        drill.begin(
            "tail", "Memory is gone, and only what was written whole counts: a frame or a transaction."
        )
        drill.disk = disk = self.files.records()
        flushed = drill.saves[-1][1]
        self._note_session()
        self._note_losses()
        self.note_call(disk)
        self._check_effects()
        drill.check(
            len(disk) >= flushed and disk == drill.memory[: len(disk)],
            f"All {flushed} flushed records are on disk, byte for byte.",
            f"The store said that {flushed} records were saved, but holds {len(disk)}, or not the same ones.",
        )
        drill.check(
            any(PROMPT.encode() in record.line for record in disk),
            "The prompt is on disk.",
            f"The prompt is not on disk. {_CHECKPOINT}",
        )
        revision = self.entry().revision if disk else None
        closed = [end.turn for end in map(TURN_END.match, disk) if end]
        drill.note(
            "watermark",
            f"{len(drill.memory)} records in memory, {len(disk)} on disk, "
            + (f"turn {closed[-1]} closed" if closed else "no closed turn"),
            last_flushed_seq=flushed - 1,
            last_memory_seq=len(drill.memory) - 1,
            revision=revision,
            last_balanced_turn=closed[-1] if closed else None,
        )
        if not disk:
            drill.conclude(
                "physical_tail", "nothing was written", torn_bytes=0, last_record=None, state="absent"
            )
            raise Missed("There is no session on disk to recover.")
        self._read_edge(stop, flushed)

    def note_call(self, records: Sequence[Record], ok: bool | None = None) -> None:
        end = next(filter(None, map(TOOL_RESULT.match, records)), None)
        call = next(filter(None, map(TOOL_CALL.match, self.drill.memory)), None)
        code = end.error.code if end and end.error else None
        outcome = code or ("its result is on disk" if end else "no result" if call else "no call")
        orphans = "" if self._orphans is None else f"; {len(self._orphans) or 'no'} orphans"
        self.drill.note(
            "tool_uncertainty",
            f"{outcome}; {self.scenario.tool} acted {times(self.effects)}, by {self.scenario.how}{orphans}",
            ok=ok,
            tool=self.scenario.tool,
            call_id=end.message.tool_call_id if end else call.call_id if call else None,
            error_code=code,
            checked_by=self.scenario.how,
            effects=self.effects,
            orphans=self._orphans,
        )

    def _check_effects(self) -> None:
        drill, allowed = self.drill, self.point.effects
        if self.effects:
            drill.check(
                any(map(TOOL_CALL.match, drill.disk)),
                "The tool acted, and its call was on disk first.",
                "The tool ran, but its call never reached the disk, so a resumed model would not know and "
                f"could run it again. {_CHECKPOINT}",
            )
        acted = f"The tool acted {times(self.effects)}"
        drill.check(self.effects in allowed, f"{acted}.", f"{acted}, not {' or '.join(map(times, allowed))}.")

    def _read_edge(self, stop: Stop, flushed: int) -> None:
        drill, last = self.drill, self.drill.disk[-1]
        drill.tail = tail = self.files.tail(max(stop.written - (len(drill.disk) - flushed), 0))
        if drill.backend == "sqlite":
            state, cut = f"{tail.committed} rows committed, {tail.rolled_back} rolled back", tail.rolled_back
        else:
            state, cut = f"{tail.frames} whole frames, {tail.torn_bytes} torn bytes", tail.torn_bytes
        if stop.written:
            drill.check(
                cut == stop.written,
                f"The unfinished write is told apart from the rest: {state}.",
                f"The store was paused after {stop.written} bytes or rows, but has {state}.",
            )
        drill.conclude(
            "physical_tail",
            f"{state}; the last whole record is {last.seq} {last.type}",
            torn_bytes=tail.torn_bytes,
            rolled_back_rows=tail.rolled_back,
            last_record=brief(last),
            state=state,
        )

    def _note_session(self) -> None:
        tree, host = self.ctx.use(TREE), self.host
        running = [id for id, fiber in tree.fibers.items() if fiber.active]
        self.drill.note(
            "session",
            f"{self.header.id[:16]}, {host.backend}, {len(running)} plugins, in a scratch folder",
            id=self.header.id,
            folder=str(host.cwd),
            backend=host.backend,
            config={
                "plugins": running,
                "patches": [str(patch) for patch in host.patches[1:-1]],
                "problems": [*tree.problems()],
                "write_behind": False,
            },
        )

    def _note_losses(self) -> None:
        lost = self.drill.memory[len(self.drill.disk) :]
        answered = any(map(TOOL_RESULT.match, self.drill.disk))
        outside = [f"the result of {self.scenario.tool}, whose effect stays"] * bool(
            self.effects and not answered
        )
        records = [f"unsaved records from seq {lost[0].seq} ({len(lost)})"] if lost else []
        self.drill.note(
            "unrecovered",
            "; ".join([*records, *outside, "process memory"]),
            unflushed_records=[*map(brief, lost)],
            process_memory=f"all that process {self.drill.pid} held",
            outside_transactions=outside,
        )


def brief(record: Record) -> dict[str, object]:
    return {"seq": record.seq, "type": record.type}


def times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
