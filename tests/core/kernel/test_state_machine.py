"""Whatever is done to Fibers, and whenever, they move by the rules and leave nothing behind."""

import asyncio
from collections import Counter
from types import SimpleNamespace

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.core.kernel.loops import FACTORIES, settle
from tether.kernel import FAULT, STATUS, Context, DuplicateService, Emit, InactiveEffect, Service, State

MOVES = {
    "PENDING": {"LOADING", "UNLOADING"},
    "LOADING": {"ACTIVE", "UNLOADING"},
    "ACTIVE": {"UNLOADING"},
    "FAILED": {"LOADING", "UNLOADING"},
    "UNLOADING": {"DISPOSED", "LOADING", "FAILED", "PENDING"},
}
ROLL_CALL = Emit("roll-call")
services = st.sampled_from([Service(name) for name in "abc"])
picks = st.integers(0, 20)
ticks = st.integers(0, 4)


class Planned(Exception):
    pass


class Kernel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop = asyncio.new_event_loop()
        self.root = Context()
        self.fibers, self.wrong, self.live, self.given = [], [], Counter(), {}
        self.root.on(STATUS, self.check_move)
        self.root.on(FAULT, self.check_fault)

    def check_move(self, status):
        if status.fiber.state.name not in MOVES[status.old.name]:
            self.wrong.append(status)

    def check_fault(self, fault):
        if not isinstance(fault.error, Planned | DuplicateService | InactiveEffect):
            self.wrong.append(fault)

    def act(self, action, then):
        async def run():
            action()
            await pause(then)

        self.loop.run_until_complete(run())

    @initialize(tasks=st.sampled_from(list(FACTORIES)))
    def choose(self, tasks):
        self.loop.set_task_factory(FACTORIES[tasks])

    @rule(
        parent=st.none() | picks,
        needs=st.lists(services, max_size=2),
        gives=st.none() | services,
        fails=st.sampled_from([False, False, False, True]),
        slow=ticks,
        then=ticks,
    )
    def mount(self, parent, needs, gives, fails, slow, then):
        async def apply(ctx, config):
            assert not self.live[ctx.fiber], "the last load has not been undone"
            used = [ctx.use(key) for key in needs]
            if gives:
                ctx.provide(gives, object())

            async def undo():
                await pause(slow)
                assert all(
                    ctx.use(key) is value for key, value in zip(needs, used, strict=True) if key != gives
                )
                self.live[ctx.fiber] -= 1

            ctx.effect(lambda: undo)
            self.live[ctx.fiber] += 1
            ctx.on(ROLL_CALL, lambda answers: answers.append((ctx.fiber, config, needs, used)))
            await pause(slow)
            if fails:
                raise Planned

        def mount():
            active = [fiber for fiber in self.fibers if fiber.active]
            ctx = active[parent % len(active)].ctx if active and parent is not None else self.root
            self.fibers.append(ctx.plugin(SimpleNamespace(apply=apply, inject=needs), 0))

        self.act(mount, then)

    @precondition(lambda self: self.fibers)
    @rule(pick=picks, verb=st.sampled_from(["dispose", "restart", "update"]), then=ticks)
    def disturb(self, pick, verb, then):
        fiber = self.fibers[pick % len(self.fibers)]
        if verb == "update" and not fiber.disposed:
            self.given[fiber] = self.given.get(fiber, 0) + 1
            self.act(lambda: fiber.update(self.given[fiber]), then)
        elif verb == "dispose" or not fiber.disposed:
            self.act(getattr(fiber, verb), then)

    @rule()
    def come_to_rest(self):
        self.loop.run_until_complete(settle())
        assert self.wrong == []
        answers = []
        self.root.emit(ROLL_CALL, answers)
        active = Counter(fiber for fiber in self.fibers if fiber.active)
        assert Counter(answer[0] for answer in answers) == +self.live == active
        for fiber, config, needs, used in answers:
            assert config == self.given.get(fiber, 0)
            assert used == [self.root.get(key) for key in needs]
        for fiber in self.fibers:
            assert fiber.state not in (State.LOADING, State.UNLOADING)
            assert fiber.state is not State.PENDING or fiber.missing
            assert (fiber.state is State.DISPOSED) == (fiber not in fiber.parent.children)

    def teardown(self):
        self.come_to_rest()
        self.act(self.root.fiber.dispose, 0)
        self.come_to_rest()
        assert {fiber.state for fiber in [self.root.fiber, *self.fibers]} == {State.DISPOSED}
        assert not self.root.fiber.services.published
        assert not asyncio.all_tasks(self.loop)
        self.loop.close()


async def pause(ticks):
    for _ in range(ticks):
        await asyncio.sleep(0)


TestKernel = Kernel.TestCase
