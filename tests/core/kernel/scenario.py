"""Plays a recorded scenario, which is a small program of actions, on the real kernel."""

import asyncio
import json
from collections import defaultdict
from types import SimpleNamespace

from tether.kernel import (
    FAULT,
    STATUS,
    UNAIMED,
    Bail,
    Context,
    Emit,
    KernelError,
    NoService,
    Parallel,
    PerCaller,
    Scope,
    Serial,
    Service,
    Waterfall,
)

MODES = {"emit": Emit, "bail": Bail, "serial": Serial, "parallel": Parallel, "waterfall": Waterfall}
AWAITED = {"wait", "await", "next", "serial", "parallel", "waterfall"}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def label(error):
    if isinstance(error, ExceptionGroup):
        return "+".join(map(label, error.exceptions))
    return error.code if isinstance(error, KernelError) else str(error)


def modes_in(value):
    """An event's mode is part of its type here, so it is read off the scenario's dispatches."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        if len(value) > 1 and isinstance(value[0], str) and value[0] in MODES:
            yield value[1], MODES[value[0]]
        for item in value:
            yield from modes_in(item)


class Player:
    def __init__(self, scenario):
        self.plugins = scenario["plugins"]
        self.modes = dict(modes_in([scenario["plugins"], [step["do"] for step in scenario["steps"]]]))
        self.log, self.errors, self.moves = [], [], defaultdict(list)
        self.fibers, self.disposers, self.scopes, self.steps = {}, {}, {}, []
        self.gates = defaultdict(asyncio.Event)
        self.root = Context()
        self.root.on(FAULT, lambda fault: self.errors.append(label(fault.error)))
        self.root.on(STATUS, lambda status: self.moves[status.fiber.name].append(status.fiber.state.name))

    def start(self, actions):
        async def step():
            try:
                await self.run_async(SimpleNamespace(ctx=self.root), actions)
            except Exception as error:
                self.log.append(f"step ! {label(error)}")

        for record in (self.log, self.errors, self.moves):
            record.clear()
        self.steps.append(asyncio.create_task(step()))

    def run(self, ctx, actions, name=None, proceed=None):
        frame = SimpleNamespace(ctx=ctx, name=name, proceed=proceed, result=None)
        if any(action[0] in AWAITED for action in actions):
            return self.run_async(frame, actions)
        for op, *args in actions:
            getattr(self, f"op_{op}")(frame, *args)
        return frame.result

    async def run_async(self, frame, actions):
        for op, *args in actions:
            pending = getattr(self, f"op_{op}")(frame, *args)
            if op in AWAITED:
                await pending
        return getattr(frame, "result", None)

    def observe(self, what, call):
        try:
            value = call()
        except Exception as error:
            self.log.append(f"{what} ! {label(error)}")
        else:
            self.log.append(f"{what} = {compact(value)}")

    async def observe_async(self, what, pending):
        try:
            value = await pending
        except Exception as error:
            self.log.append(f"{what} ! {label(error)}")
        else:
            self.log.append(f"{what} = {compact(value)}")

    def scope(self, path):
        if path and path not in self.scopes:
            self.scopes[path] = Scope(path, self.scope(path.rpartition("/")[0]))
        return self.scopes.get(path)

    def aim(self, path):
        return UNAIMED if path is None else self.scope(path)

    def op_log(self, frame, text):
        self.log.append(text)

    def op_throw(self, frame, text):
        raise RuntimeError(text)

    def op_wait(self, frame, gate):
        return self.gates[gate].wait()

    def op_open(self, frame, gate):
        self.gates[gate].set()

    def op_apply(self, frame, plugin, name=None, config=None):
        name, script = name or plugin, self.plugins[plugin]

        def apply(ctx, boxed):
            self.log.append(f"load {name}" if boxed[0] is None else f"load {name} {compact(boxed[0])}")
            return self.run(ctx, script.get("body", []))

        def validate(boxed):
            if "requires" in script and script["requires"] not in (boxed[0] or {}):
                raise ValueError("missing key")
            return boxed

        schema = SimpleNamespace(model_validate=validate)
        source = SimpleNamespace(apply=apply, inject=script.get("inject", ()), Config=schema)
        self.fibers[name] = frame.ctx.plugin(source, [config], name=name)
        self.disposers[name] = self.fibers[name].dispose

    def op_dispose(self, frame, name):
        self.disposers[name]()

    def op_restart(self, frame, name):
        self.fibers[name].restart()

    def op_update(self, frame, name, config):
        self.fibers[name].update([config])

    def op_await(self, frame, name):
        return self.observe_async(f"await {name}", self.fibers[name])

    def op_provide(self, frame, name, value):
        frame.ctx.provide(Service(name), value)

    def op_set(self, frame, name, value):
        frame.ctx.set(Service(name), value)

    def op_get(self, frame, name):
        self.observe(f"get {name}", lambda: frame.ctx.get(Service(name)))

    def op_use(self, frame, name):
        def use():
            try:
                return frame.ctx.use(Service(name))
            except NoService:  # `use` is typed as never None, so at the root it raises where JS gives null.
                return None

        self.observe(f"use {name}", use)

    def op_registry(self, frame, name):
        def view(caller):
            return lambda text: caller.effect(lambda: lambda: self.log.append(f"unregister {text}"))

        frame.ctx.provide(Service(name), PerCaller(view))

    def op_register(self, frame, name, text):
        frame.ctx.use(Service(name))(text)

    def op_effect(self, frame, name, cleanups, error=None):
        def setup():
            for actions in cleanups:
                yield lambda actions=actions: self.run(frame.ctx, actions)
            if error:
                raise RuntimeError(error)

        self.disposers[name] = frame.ctx.effect(setup)

    def op_on(self, frame, event, name, actions=(), options=None):
        def listener(payload, proceed=None):
            self.log.append(name)
            return self.run(frame.ctx, actions, name, proceed)

        options = {"everywhere" if key == "global" else key: on for key, on in (options or {}).items()}
        self.disposers[name] = frame.ctx.on(self.modes.get(event, Emit)(event), listener, **options)

    def op_return(self, frame, value):
        frame.result = value

    async def op_next(self, frame):
        frame.result = f"{frame.name}({await frame.proceed()})"

    def op_emit(self, frame, event, path=None):
        self.observe(f"emit {event}", lambda: frame.ctx.emit(Emit(event), None, self.aim(path)))

    def op_bail(self, frame, event, path=None):
        self.observe(f"bail {event}", lambda: frame.ctx.bail(Bail(event), None, self.aim(path)))

    def op_serial(self, frame, event, path=None):
        return self.observe_async(f"serial {event}", frame.ctx.serial(Serial(event), None, self.aim(path)))

    def op_parallel(self, frame, event, path=None):
        pending = frame.ctx.parallel(Parallel(event), None, self.aim(path))
        return self.observe_async(f"parallel {event}", pending)

    def op_waterfall(self, frame, event, path=None):
        async def default():
            self.log.append("default")
            return "default"

        pending = frame.ctx.waterfall(Waterfall(event), None, default, self.aim(path))
        return self.observe_async(f"waterfall {event}", pending)

    def op_isolate(self, frame, name, tag, actions):
        self.run(frame.ctx.isolate(name, tag), actions)

    def op_scope(self, frame, path, actions):
        ctx = frame.ctx.scoped(self.scope(path))
        self.disposers[path] = ctx.fiber.dispose
        self.run(ctx, actions)
