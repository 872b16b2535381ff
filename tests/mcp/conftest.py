import random
from contextlib import asynccontextmanager

import pytest
from mcp import Client

from mas.config.settings import Settings
from mas.mcp.server import open_server
from tests.scripted import ORDERS


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Sales in the north fall by half in the second quarter."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "shop").mkdir()
    (folder / "orders.csv").write_text(ORDERS)
    draw = random.Random(1)
    sales = [
        f"2024-{month:02}-{day:02},{region},{draw.randint(95, 105) - 50 * (region == 'north' and month > 3)}"
        for month in range(1, 7)
        for day in range(1, 29, 2)
        for region in ("north", "south", "west")
    ]
    (folder / "sales.csv").write_text("\n".join(["day,region,amount", *sales]))
    return folder


@pytest.fixture
def connect(shop, tmp_path):
    """The official client, with the server in this process."""

    @asynccontextmanager
    async def connect(url=None, **settings):
        given = Settings.model_validate({"effort": "low", "model": {"base_url": url}, **settings})
        serving = open_server(shop, given, tmp_path / "runs", lambda _: None, has_model=bool(url))
        async with serving as server, Client(server) as client:
            yield client

    return connect
