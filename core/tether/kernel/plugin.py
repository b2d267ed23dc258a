"""A function, a class, or anything with `apply`, read into the one shape that a Fiber runs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tether.kernel.errors import InvalidConfig
from tether.kernel.services import Key, Service, name_of

if TYPE_CHECKING:
    from tether.kernel.context import Context

Inject: TypeAlias = Key | Iterable[Key] | Mapping[Key, Mapping[str, Any] | None]
"""The services that a plugin needs. A mapping also gives each its settings for this consumer."""


class Computed(NamedTuple):
    """A config that is worked out at each load, once the injected services are there."""

    compute: Callable[[Context], object]


class Plugin(NamedTuple):
    name: str
    apply: Callable[..., object] | None = None
    """None for a Fiber that only holds effects: the root, or a scope."""
    inject: Mapping[str, Mapping[str, Any]] = {}
    schema: Any = None

    @classmethod
    def read(cls, source: object, name: str | None = None) -> Plugin:
        if isinstance(source, Plugin):
            return source._replace(name=name or source.name)
        apply = source if isinstance(source, type) else getattr(source, "apply", source)
        name = name or getattr(source, "name", None)
        if not isinstance(name, str):
            name = getattr(source, "__name__", type(source).__name__)
        if not callable(apply):
            raise TypeError(f"{name} is not a plugin: it needs a function apply(ctx, config)")
        return cls(name, apply, read_inject(getattr(source, "inject", ())), getattr(source, "Config", None))

    def configure(self, ctx: Context, raw: object) -> object:
        if isinstance(raw, Computed):
            raw = raw.compute(ctx)
        if raw is None:
            raw = {}
        if self.schema is None:
            return raw
        try:
            return self.schema.model_validate(raw)
        except ValueError as error:
            raise InvalidConfig(f"invalid config: {_summarise(error)}") from None

    async def run(self, ctx: Context, config: object) -> None:
        assert self.apply
        result = self.apply(ctx, config) if _takes_config(self.apply) else self.apply(ctx)
        if isinstance(self.apply, type):
            result = result.init() if hasattr(result, "init") else None
        if inspect.iscoroutine(result):
            result = await result
        if inspect.isasyncgen(result):
            raise TypeError("apply cannot be an async generator: return a disposer, or use ctx.effect")
        if callable(result) or inspect.isgenerator(result):
            ctx.fiber.effects.collect(result)


def read_inject(inject: Inject) -> dict[str, Mapping[str, Any]]:
    if isinstance(inject, str | Service):  # `inject = (TOOLS)`, without its comma
        return {name_of(inject): {}}
    if isinstance(inject, Mapping):
        return {name_of(key): settings or {} for key, settings in inject.items()}
    return {name_of(key): {} for key in inject}


def _takes_config(apply: Callable[..., object]) -> bool:
    try:
        inspect.signature(apply).bind(None, None)
    except TypeError:
        return False
    return True


def _summarise(error: ValueError) -> str:
    """pydantic's own text runs to many lines and quotes the values, which may be secrets."""
    if not hasattr(error, "errors"):
        return str(error)
    problems = [(".".join(map(str, item["loc"])), item["msg"]) for item in error.errors()]
    shown = "; ".join(f"{field}: {message}" if field else message for field, message in problems[:3])
    return f"{shown}; and {len(problems) - 3} more" if len(problems) > 3 else shown
