import asyncio

import pytest

from tests.core.kernel.loops import FACTORIES
from tether.kernel import FAULT, Context


@pytest.fixture(params=FACTORIES)
async def tasks(request):
    loop = asyncio.get_running_loop()
    loop.set_task_factory(FACTORIES[request.param])
    yield request.param
    loop.set_task_factory(None)


@pytest.fixture
def faults():
    return []


@pytest.fixture
async def root(tasks, faults):
    root = Context()
    root.on(FAULT, faults.append)
    yield root
    await root.fiber.dispose()
