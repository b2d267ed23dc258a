"""The `llm` row: providers by name, and one way to stream from them that never raises for a bad reply."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from tether.kernel import Context, Disposer, Hold, PerCaller, Registry, Service, Waterfall
from tether.llm.chunks import BlockStart, Chunk, Delta, Finish, ModelError
from tether.llm.messages import Failure
from tether.llm.request import Provider, Request

LLM: Service[Llm] = Service("llm")
"""Model providers by name, and the way to stream from one."""
LLM_STREAM: Waterfall[Request, AsyncGenerator[Chunk, None]] = Waterfall("llm/stream")
"""A request goes to its provider. A listener may wrap or replace the stream."""


class Llm:
    def __init__(self, ctx: Context, providers: Registry[Provider]) -> None:
        self._ctx = ctx
        self._providers = providers

    def register(self, name: str, provider: Provider) -> Disposer:
        return self._providers.add(self._ctx, name, provider)

    @property
    def providers(self) -> Mapping[str, Provider]:
        return self._providers.visible()

    def provider(self, name: str) -> Provider:
        if provider := self.providers.get(name):
            return provider
        known = ", ".join(self.providers) or "none"
        raise ModelError(Failure(code="NO_ADAPTER", message=f"No provider is named {name}. Known: {known}."))

    def hold(self, name: str) -> Hold:
        return self._providers.hold(name)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """A listener's error is raised here. A provider's error is the stream's `Finish`."""

        async def from_provider() -> AsyncGenerator[Chunk, None]:
            return self._guarded(request)

        return await self._ctx.waterfall(LLM_STREAM, request, from_provider)

    async def _guarded(self, request: Request) -> AsyncGenerator[Chunk, None]:
        ending = _failed("TRANSPORT", "The reply ended before it was finished.")
        empty = True
        try:
            async with aclosing(self.provider(request.config.provider).stream(request)) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Finish):
                        ending = chunk
                        break
                    empty = empty and not _says_something(chunk)
                    yield chunk
        except ModelError as error:
            ending = Finish("error", error.failure)
        except Exception as error:
            ending = _failed("UNKNOWN", f"{request.config.provider}: {type(error).__name__}: {error}")
        if empty and ending.kind in ("stop", "tool-calls"):
            ending = _failed("EMPTY_RESPONSE", "The model sent an empty reply.")
        yield ending


def _says_something(chunk: Chunk) -> bool:
    if isinstance(chunk, Delta):
        return bool(chunk.text.strip())
    return isinstance(chunk, BlockStart) and chunk.kind == "tool-call"


def _failed(code: str, message: str) -> Finish:
    return Finish("error", Failure(code=code, message=message))


def apply(ctx: Context, config: object) -> None:
    providers: Registry[Provider] = Registry("provider")
    ctx.provide(LLM, PerCaller(lambda caller: Llm(caller, providers)))
