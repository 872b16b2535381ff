import functools
import uuid
from pathlib import Path

import pytest

from mas.config.data import DatabaseSettings
from mas.data.backends.registry import open_database
from tests.servers.starting import MariaDB, Trino, started

CANARY = "canary-7f3a"
SHOP = [
    "CREATE TABLE customers (id int, name varchar(40), city varchar(20), credit double, card varchar(20))",
    f"""INSERT INTO customers VALUES (1, 'Ana Souza', 'São Paulo', 500, '{CANARY}'),
        (2, 'Ben Okafor', 'Lagos', 500, NULL), (3, 'Chloé Martin', 'Lyon', 120.5, NULL)""",
    """CREATE TABLE orders (id int, customer_id int, status varchar(9) COMMENT 'As the carrier has it.',
        total decimal(8, 2), placed date)""",
    """INSERT INTO orders VALUES (10, 1, 'shipped', 20, DATE '2024-01-05'),
        (11, 1, 'shipped', 20, DATE '2024-01-31'),
        (12, 2, 'cancelled', 35.1, DATE '2024-02-11'), (13, 3, 'shipped', 100, NULL)""",
    """CREATE TABLE "odd ""name"" %s" AS SELECT 3 AS "unit price", 'a''b\\' AS "select" """,
    f"CREATE TABLE unlisted AS SELECT '{CANARY}' AS word",
    "CREATE TABLE digits (d int)",
    f"INSERT INTO digits VALUES {', '.join(f'({d})' for d in range(10))}",
]
TABLES = ("customers", "orders", 'odd "name" %s', "digits")


def numbers(digits):
    """A subquery of `n` from 0 to below 10 ** digits."""
    total = " + ".join(f"{10**place} * t{place}.d" for place in range(digits))
    return f"(SELECT {total} AS n FROM {', '.join(f'digits t{place}' for place in range(digits))}) AS numbers"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.servers)


def new_name():
    return f"test_{uuid.uuid4().hex[:8]}"


class Shop:
    """With a schema that is not listed, and one that is."""

    def __init__(self, server):
        self.server, self.name, self.auth, self.archive = server, new_name(), new_name(), new_name()
        self.url = server.create(self.name, SHOP)
        server.create(self.auth, [f"CREATE TABLE users AS SELECT '{CANARY}' AS word"])
        server.create(self.archive, ["CREATE TABLE orders AS SELECT 1 AS old_id"])
        self.settings = DatabaseSettings(schemas=(self.archive,), tables=TABLES, side_queries=10**6)

    def open(self, **options):
        return open_database(self.url, **{"settings": self.settings, **options})


@functools.cache
def shop_in(kind):
    return Shop(started(kind))


@pytest.fixture(scope="session", params=[MariaDB, Trino], ids=["mysql", "trino"])
def shop(request):
    return shop_in(request.param)


@pytest.fixture(scope="session")
def live_shop(shop):
    """As a user with every right, so that no missing grant hides a hole in the firewall."""
    with shop.open() as workspace:
        workspace.catalog()
        yield workspace


@pytest.fixture(scope="session", autouse=True)
def patient():
    """The first queries of a server that has just started may outlast a check's usual time."""
    with pytest.MonkeyPatch.context() as patch:
        for limit in ("SEARCH_SECONDS", "PROFILE_SECONDS"):
            patch.setattr(f"mas.data.backends.server.workspace.{limit}", 600)
        for engine in ("mysql.MySQLWorkspace", "trino.TrinoWorkspace"):
            patch.setattr(f"mas.data.backends.{engine}.patience", 20)
        yield
