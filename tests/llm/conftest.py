import pytest

from mas.config.settings import ModelSettings
from mas.llm.gateway import Gateway
from tests.llm.fake_server import FakeServer


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("mas.llm.sender.PAUSES", (0.001, 0.001, 0.001))
    monkeypatch.setattr("mas.llm.servers.SECOND_TRY_AFTER", 0)


@pytest.fixture
async def server():
    async with FakeServer() as fake:
        yield fake


@pytest.fixture
async def connect(server):
    gateways = []

    async def connect(**settings):
        gateways.append(
            await Gateway.connect(ModelSettings(**{"base_url": f"{server.origin}/v1", **settings}))
        )
        return gateways[-1]

    yield connect
    for gateway in gateways:
        await gateway.close()


@pytest.fixture
async def gateway(connect):
    return await connect()
