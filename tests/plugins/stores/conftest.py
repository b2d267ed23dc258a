import pytest

from tests.plugins.stores.rig import opened


@pytest.fixture(params=["jsonl", "sqlite"])
def backend(request):
    return request.param


@pytest.fixture
async def app(tmp_path, backend):
    async with opened(tmp_path, backend) as app:
        yield app
