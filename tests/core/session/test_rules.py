import pytest

from tests.core.session.breaches import BREACHES, write_log
from tether.session import LIBRARY
from tether.session.logfile import LogFiles
from tether.testing import running


async def refusal(log):
    async with running() as app:
        return (await app.ctx.use(LIBRARY).inspect(LogFiles.single(log))).refusal


async def test_a_log_that_keeps_every_rule_loads(tmp_path):
    assert await refusal(write_log(tmp_path, {})) is None


@pytest.mark.parametrize("words", BREACHES)
async def test_a_breach_is_refused_by_name(words, tmp_path):
    assert words in await refusal(write_log(tmp_path, BREACHES[words]))
