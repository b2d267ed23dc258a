"""The first run: choose a model. Nothing is sent anywhere until the user has."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tether.host import HOST, Host, UsageError
from tether.kernel import Context
from tether.llm import ModelConfig, ModelError
from tether_plugins.demo import DEMO
from tether_plugins.models import MODELS
from tether_tui.paint import Line
from tether_tui.service import SCREEN, CommandFailed
from tether_tui.widgets.cards import Card, Choice, Entry, Field
from tether_tui.widgets.dialog import Dialog

if TYPE_CHECKING:
    from tether_plugins.models.service import Models
    from tether_tui.live.conversation import Conversation

T = TypeVar("T")

_WAYS = {
    "key": ("Paste an API key", "DeepSeek, Anthropic, OpenAI and others"),
    "endpoint": ("Use another endpoint", "OpenAI-compatible or local"),
    "demo": ("Try the demo", "scripted model, real tools, scratch folder"),
    "drill": ("Watch a crash drill", "kill a real process, see what is saved"),
    "plugin": ("Write a plugin", "save the file, see it reload"),
}


def title(host: Host, folder: Path | None = None) -> tuple[Line, Line]:
    return Line(("tether  ", "bold"), (_tilde(folder or host.cwd, host), "muted")), Line()


def _tilde(path: Path, host: Host) -> str:
    home = host.env.get("HOME", "/")
    return str("~" / path.relative_to(home) if home != "/" and path.is_relative_to(home) else path)


async def choose_model(
    ctx: Context, dialog: Dialog, problems: Sequence[str], talk: Conversation
) -> ModelConfig | None:
    """None: the user wants the demo, or has left for another session by way of a view."""
    if (models := ctx.get(MODELS)) is None:
        raise UsageError("\n".join(["No model can be chosen: the `model` row is not running.", *problems]))
    setup = _Setup(ctx.use(HOST), models, dialog)
    offered = {"demo": ctx.get(DEMO), "drill": talk.commands("drill"), "plugin": talk.commands("plugins")}
    ways = [way for way in _WAYS if offered.get(way, True)]
    heading = [
        *title(ctx.use(HOST)),
        Line("No model is set up. Nothing is sent anywhere until you choose one."),
        Line(("A key in DEEPSEEK_API_KEY, ANTHROPIC_API_KEY or OPENAI_API_KEY also works.", "muted")),
    ]
    at, said = 0, list(problems)
    while ctx.use(SCREEN).agent is talk.agent:
        detail = Line(("\n" + "\n".join(said), "warning")) if said else None
        menu = _Menu(*heading, options=[_WAYS[way] for way in ways], at=at, detail=detail, escape="")
        at, said = await dialog.ask(menu) or 0, list(problems)
        try:
            match ways[at]:
                case "key" if model := await setup.by_key(menu.key):
                    return model
                case "endpoint" if model := await setup.by_endpoint():
                    return model
                case "demo":
                    return None
                case "drill":
                    await talk.call("/drill")
                case "plugin" if name := await setup.plugin_name():
                    await talk.call(f"/plugins new {name}")
        except (UsageError, CommandFailed) as error:
            said.append(str(error))
    return None


class _Menu(Choice):
    """People paste their key as soon as they read the word. It must not end up in the draft."""

    key = ""

    def paste(self, text: str) -> bool:
        if found := len(text.split()) == 1:
            self.key = text.strip()
            self.give(0)
        return found


class _Setup:
    """Each way returns None if the user backs out. A failure is shown over the same question."""

    def __init__(self, host: Host, models: Models, dialog: Dialog) -> None:
        self._title = title(host)
        self._models = models
        self._dialog = dialog
        self._stored = f"It is stored in {_tilde(models.key_file, host)}, which only you can read."
        self._failure: ModelError | None = None

    async def by_key(self, pasted: str) -> ModelConfig | None:
        self._failure = None
        names = self._models.key_providers()
        if not names or (at := await self._choose("Whose key is it?", names)) is None:
            return None
        while key := await self._type(
            f"Paste your {names[at]} key.", self._stored, Entry(pasted, secret=True)
        ):
            pasted = ""
            if model := await self._try(
                f"Testing the key with {names[at]}…", self._models.connect(names[at], key)
            ):
                return model
        return None

    async def by_endpoint(self) -> ModelConfig | None:
        self._failure, url = None, ""
        example = "Such as http://127.0.0.1:11434 (Ollama) or http://127.0.0.1:8080 (llama.cpp)."
        while url := await self._type("The server's address:", example, Entry(url)) or "":
            key, waiting = "", f"Asking {url} for its models…"
            names = await self._try(waiting, self._models.probe(url))
            while self._failure and self._failure.failure.code == "AUTH":
                if not (
                    key := await self._type("The server wants a key.", self._stored, Entry(secret=True)) or ""
                ):
                    break
                names = await self._try(waiting, self._models.probe(url, key))
            if not names or (at := await self._choose("Which model?", names)) is None:
                continue
            if model := await self._try("Saving…", self._models.use_endpoint(url, names[at], key)):
                return model
        return None

    async def plugin_name(self) -> str | None:
        self._failure = None
        note = "tether writes a small working plugin, loads it, and shows it in the workbench."
        return await self._type("What is the plugin's name?", note, Entry("hello"))

    async def _choose(self, question: str, names: Sequence[str]) -> int | None:
        return await self._dialog.ask(
            Choice(*self._title, Line(question), options=[(name, "") for name in names])
        )

    async def _type(self, question: str, note: str, entry: Entry) -> str | None:
        failure, self._failure = self._failure, None
        said = [Line(("✗ ", "error"), str(failure)), Line()] if failure else []
        lines = (*self._title, *said, Line(question), Line((note, "muted")), Line())
        return await self._dialog.ask(Field(*lines, entry=entry))

    async def _try(self, doing: str, work: Awaitable[T]) -> T | None:
        """Esc gives up."""
        card: Card[None] = Card(*self._title, Line(doing))
        task = asyncio.ensure_future(work)
        task.add_done_callback(lambda _: card.give(None))
        try:
            await self._dialog.ask(card)
            return task.result() if task.done() else None
        except ModelError as error:
            self._failure = error
            return None
        finally:
            task.cancel()
