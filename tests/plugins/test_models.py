"""The `model` row, in the built-in tree."""

from contextlib import asynccontextmanager

import pytest

from tests.plugins.providers.rig import notices
from tests.server import ModelServer
from tether.agent import AGENTS
from tether.host import Home, Host, UsageError
from tether.llm import LLM, ModelConfig, ModelError
from tether.testing import ScriptedModel
from tether_plugins.launch import launch
from tether_plugins.models import MODELS

KEY = "sk-very-secret"


@pytest.fixture
def start(tmp_path):
    @asynccontextmanager
    async def start(model=None, **env):
        async with launch(Host(Home(tmp_path / "home", tmp_path / "home"), tmp_path, env, model)) as ctx:
            yield ctx.use(MODELS), ctx.use(AGENTS), ctx

    return start


async def talk(agent):
    agent.followup("Hi")
    await agent.idle()
    assert agent.last_end.kind == "completed", agent.last_end
    return agent


@pytest.mark.parametrize(
    ("variables", "provider"),
    [
        (["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY"], "deepseek"),
        (["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN"], "anthropic"),
        (["OPENAI_API_KEY"], "openai"),
        (["GEMINI_API_KEY"], None),
    ],
)
async def test_the_first_provider_with_a_key_is_the_default(start, variables, provider):
    async with start(**{"DEEPSEEK_API_KEY": " "} | dict.fromkeys(variables, KEY)) as (models, agents, _):
        model = (await agents.create()).model
        assert (model and model.provider, model) == (provider, models.default())


@pytest.mark.parametrize(
    ("option", "words"),
    [("gpt", "PROVIDER/MODEL"), ("ollama/", "PROVIDER/MODEL"), ("x/y", "lm-studio"), ("openai/y", "OPENAI_API_KEY")],
)  # fmt: skip
async def test_a_model_option_that_cannot_be_used_says_why(start, option, words):
    async with start(option) as (_, agents, _):
        with pytest.raises(UsageError, match=words):
            await agents.create()


async def test_any_plugins_provider_can_be_chosen(start):
    async with start("mine/org/model") as (_, agents, ctx):
        ctx.use(LLM).register("mine", ScriptedModel(["Hi"]))
        assert (await talk(await agents.create())).model == ModelConfig(provider="mine", model="org/model")


async def test_a_session_keeps_its_model_unless_the_option_or_a_missing_key_says_otherwise(start):
    with ModelServer(["Hi"]) as server:
        async with start("deepseek/special", **server.env) as (_, agents, _):
            await talk(await agents.create())
    async with start(**server.env) as (_, agents, _):
        assert (await agents.resume()).model.label == "deepseek/special"
    async with start("vllm/other", **server.env) as (_, agents, _):
        assert (await agents.resume()).model.label == "vllm/other"
    async with start(OPENAI_API_KEY=KEY) as (_, agents, _):
        agent = await agents.resume()
        (notice,) = notices(agent.session)
        assert agent.model.provider == "openai"
        assert all(word in notice for word in ("deepseek/special", "DEEPSEEK_API_KEY", agent.model.label))


async def test_dshs_name_for_deepseek_is_ours(start):
    async with start() as (_, agents, ctx):
        ctx.use(LLM).register("deepseek-official", ScriptedModel(["Hi"]))
        agent = await agents.create()
        agent.model = ModelConfig(provider="deepseek-official", model="deepseek-v4-pro")
        await talk(agent)
    async with start(DEEPSEEK_API_KEY=KEY) as (_, agents, _):
        agent = await agents.resume()
        assert (agent.model.label, notices(agent.session)) == ("deepseek/deepseek-v4-pro", [])


async def test_a_key_is_tested_then_kept_privately_and_the_environment_still_wins(start):
    with ModelServer(lambda _: "Hi", key=KEY) as server:
        async with start(ANTHROPIC_BASE_URL=server.url) as (models, _, _):
            with pytest.raises(ModelError, match=r"anthropic: Incorrect API key: \[key\]"):
                await models.connect("anthropic", "sk-wrong-key")
            assert (models.default(), models.key_file.exists()) == (None, False)
            chosen = await models.connect("anthropic", f"{KEY}\n")
            assert models.key_file.stat().st_mode & 0o777 == 0o600
        async with start(ANTHROPIC_BASE_URL=server.url, **server.env) as (_, agents, _):
            assert (await talk(await agents.create())).model == chosen
        server.key = "sk-from-the-environment"
        async with start(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=server.key) as (_, agents, _):
            await talk(await agents.create())


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
async def test_a_server_is_found_however_its_address_is_typed(start, path):
    with ModelServer() as server:
        async with start() as (models, _, _):
            assert await models.probe(f" {server.url.removeprefix('http://')}{path} ") == ["scripted"]


@pytest.mark.parametrize("address", ["", "ftp://127.0.0.1", "localhost:port", "http://["])
async def test_what_is_not_an_address_is_refused(start, address):
    async with start() as (models, _, _):
        with pytest.raises(ModelError, match="not a server's address"):
            await models.probe(address)


async def test_a_chosen_server_works_now_and_later_and_its_key_goes_nowhere_else(start):
    with ModelServer(lambda _: "Hi", key=KEY) as first, ModelServer(["Hi"]) as second:
        async with start() as (models, agents, _):
            await models.use_endpoint(first.url, "org/model", KEY)
            await talk(await agents.create())
        async with start() as (models, agents, _):
            assert (await talk(await agents.resume())).model.label == "local/org/model"
            await models.use_endpoint(second.url, "other")
            await talk(await agents.create())
    assert "authorization" not in second.requests[0].headers


async def test_openais_variable_alone_reaches_a_local_server(start):
    listed = {"/v1/models": {"data": [{"id": "nomic-embed"}, {"id": "qwen"}]}}
    with ModelServer(["Hi"], pages=listed) as server:
        async with start(OPENAI_BASE_URL=f"{server.url}/v1") as (_, agents, _):
            assert (await talk(await agents.create())).model.label == "openai/qwen"
    assert server.requests[0].path == "/v1/chat/completions"


async def test_a_damaged_key_file_is_named_and_kept(start):
    async with start() as (models, agents, _):
        models.key_file.parent.mkdir(exist_ok=True)
        models.key_file.write_text('{"deepseek": "sk-')
        with pytest.raises(UsageError, match=r"keys\.json"):
            await agents.create()
        with pytest.raises(ModelError, match=r"keys\.json"):
            await models.use_endpoint("localhost:1", "m", KEY)
        assert models.key_file.read_text() == '{"deepseek": "sk-'


async def test_the_rows_that_take_keys_are_listed(start):
    async with start() as (models, _, _):
        assert models.key_providers() == ["deepseek", "anthropic", "openai", "gemini", "openrouter"]
        keys = {f"{name.upper()}_API_KEY" for name in models.key_providers()}
        assert models.secret_names() == keys | {"ANTHROPIC_AUTH_TOKEN"}
