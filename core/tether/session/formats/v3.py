"""Format 3 to 4: a tool's result gets a role of its own, and a message's source names its producer as its kind."""

from collections.abc import Iterable, Iterator

from tether.session.formats.numbering import Json

_PROMPT_PLUGIN = "@deepseek-ai/dsh-system-prompt"
_RENAMED = {
    "compact": "compact-checkpoint",
    "dsh-compaction-basic": "compact-basic",
    "tools-code-mode": "ptc-mode",
    "tools-ptc": "ptc-mode",
    _PROMPT_PLUGIN: "runtime-context",
}
_BUILT_IN = frozenset(
    """
    agent-instructions agent-message coordinator cordis-host-runner dsh-session-title-llm goal
    hooks-claude-code hooks-codex model-selection plan-mode repeat-tool-reminder schedule session-reference
    skill-catalog skill-invocation subagent-report subagent-settled team-message time-context tmux-context
    tool-cordis tool-goal tool-jobs user-approval webhook
    """.split()  # noqa: SIM905
)
"""Producers whose name is their kind. Any other is marked as a plugin."""
_WRAPPERS = ("system/message", "assistant/message")
_LISTS = {"agent/inbox/spliced": "inserted", "session/title-llm-request": "messages"}


def upgrade(header: Json, records: Iterable[Json]) -> Iterator[Json]:
    for record in records:
        name, data = record["type"], record["data"]
        if name == "user/message":
            data = _sourced(data)
        elif name == "tool/result":
            data = {**data, "message": _lifted(data["message"])}
        elif name in _WRAPPERS:
            data = {**data, "message": _sourced(data["message"])}
        elif key := _LISTS.get(name):
            data = {**data, key: [*map(_sourced, data[key])]}
        yield {**record, "data": data}


def _lifted(message: Json) -> Json:
    [block] = message["content"]
    if block["type"] != "tool-result":
        raise ValueError("a tool result must hold a tool-result block")
    return {**message, "role": "tool", **{key: value for key, value in block.items() if key != "type"}}


def _sourced(message: Json) -> Json:
    source = dict(message["source"])
    if source["kind"] != "plugin":
        return message
    plugin = source.pop("plugin")
    if plugin == _PROMPT_PLUGIN and message["role"] == "system":
        kind = "system-prompt"
    else:
        kind = _RENAMED.get(plugin) or (plugin if plugin in _BUILT_IN else f"plugin:{plugin}")
    return {**message, "source": {**source, "kind": kind}}
