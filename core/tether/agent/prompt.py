"""The `system-prompt` row: it assembles what the model is told besides the conversation.

Sections make the system text, which must stay the same byte for byte if a provider's cache is to hit. What
varies by session or over time is a context: contexts join the history as one message, whenever they change.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tether.kernel import Context, Disposer, Emit, PerCaller, Registry, Service, Waterfall
from tether.llm import ToolSpec
from tether.session import Session
from tether.tools import TOOLS

Content = str | Callable[[Session], str]


class Piece(NamedTuple):
    order: int
    name: str
    text: str


class Assembly(NamedTuple):
    session: Session
    sections: tuple[Piece, ...]
    contexts: tuple[Piece, ...]
    tools: tuple[ToolSpec, ...]
    variables: Mapping[str, str]

    @property
    def system(self) -> str:
        return _join(self.sections)

    @property
    def context(self) -> str:
        return _join(self.contexts)


PROMPT: Service[Prompt] = Service("system-prompt")
ASSEMBLE: Waterfall[Assembly, Assembly] = Waterfall("system-prompt/assemble")
PROMPT_CHANGE: Emit[None] = Emit("system-prompt/change", contained=True)

inject = (TOOLS,)


class _Contributions(NamedTuple):
    sections: Registry[tuple[int, Content]]
    contexts: Registry[tuple[int, Content]]
    variables: Registry[Content]


class Prompt:
    """A string may hold `{{variables}}`. What a function returns is used as it is, so it can be outside text."""

    def __init__(self, ctx: Context, own: Context, all_: _Contributions) -> None:
        self._ctx = ctx
        self._own = own
        self._all = all_

    def section(self, name: str, content: Content, order: int = 100) -> Disposer:
        return self._all.sections.add(self._ctx, name, (order, content))

    def context(self, name: str, content: Content, order: int = 100) -> Disposer:
        return self._all.contexts.add(self._ctx, name, (order, content))

    def variable(self, name: str, content: Content) -> Disposer:
        return self._all.variables.add(self._ctx, name, content)

    async def assemble(self, session: Session) -> Assembly:
        scope = session.scope
        variables = {
            name: value if isinstance(value, str) else value(session)
            for name, value in self._all.variables.visible(scope).items()
        }

        def pieces(registry: Registry[tuple[int, Content]]) -> tuple[Piece, ...]:
            return tuple(
                Piece(
                    order,
                    name,
                    _fill(name, content, variables) if isinstance(content, str) else content(session),
                )
                for name, (order, content) in registry.visible(scope).items()
            )

        tools = tuple(tool.spec for tool in self._own.use(TOOLS).visible(scope).values())
        assembly = Assembly(session, pieces(self._all.sections), pieces(self._all.contexts), tools, variables)

        async def unchanged() -> Assembly:
            return assembly

        return await self._own.waterfall(ASSEMBLE, assembly, unchanged, scope=scope)


def _fill(name: str, template: str, variables: Mapping[str, str]) -> str:
    try:
        return re.sub(r"\{\{(\w+)\}\}", lambda match: variables[match[1]], template)
    except KeyError as error:
        raise ValueError(f"the prompt's {name} uses the variable {error}, which nothing defines") from None


def _join(pieces: tuple[Piece, ...]) -> str:
    return "\n\n".join(text for piece in sorted(pieces) if (text := piece.text.strip()))


def apply(ctx: Context, config: object) -> None:
    def changed() -> None:
        ctx.emit(PROMPT_CHANGE, None)

    all_ = _Contributions(
        Registry("section", changed), Registry("context", changed), Registry("variable", changed)
    )
    ctx.provide(PROMPT, PerCaller(lambda caller: Prompt(caller, ctx, all_)))
