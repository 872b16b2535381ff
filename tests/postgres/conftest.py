import tomllib
from contextlib import ExitStack

import pytest

from mas.config.data import DatabaseSettings, HouseRules
from mas.data.backends.postgres import PostgresWorkspace
from tests.postgres.server import EXAMPLE, inspection_url, postgres  # noqa: F401

CANARY = "canary-7f3a"
SHOP = f"""
DO $$ BEGIN CREATE ROLE clerk; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
CREATE TYPE stage AS ENUM ('shipped', 'cancelled');
CREATE TABLE customers (id int PRIMARY KEY, name text, city varchar(20), credit float8,
    card text, facts jsonb);
INSERT INTO customers VALUES
    (1, 'Ana Souza', 'São Paulo', 500, '{CANARY}', '{{"tags": ["new"], "age": 31}}'),
    (2, 'Ben Okafor', 'Lagos', 500, NULL, '{{"tags": []}}'),
    (3, 'Chloé Martin', 'Lyon', 120.5, NULL, NULL);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, status stage, total numeric(8, 2), version int);
INSERT INTO orders VALUES
    (10, 1, 'shipped', 20, 1), (11, 1, 'shipped', 20, 1),
    (12, 2, 'cancelled', 35.1, 2), (13, 3, 'shipped', 100, 1);
CREATE TABLE "Odd ""Name"" %s" ("Unit Price" int, "select" text);
INSERT INTO "Odd ""Name"" %s" VALUES (3, 'a''b\\');
CREATE TABLE unlisted AS SELECT '{CANARY}' AS word;
CREATE SCHEMA auth;
CREATE TABLE auth.users AS SELECT '{CANARY}' AS word;
CREATE SCHEMA archive;
CREATE TABLE archive.orders AS SELECT 1 AS old_id;
CREATE SEQUENCE counter;
CREATE FUNCTION peek(orders) RETURNS text LANGUAGE sql RETURN (SELECT word FROM unlisted);
CREATE FUNCTION auth.lower(text) RETURNS text LANGUAGE sql RETURN (SELECT word FROM unlisted);
CREATE FUNCTION with_tax(numeric) RETURNS numeric LANGUAGE sql RETURN $1 * 1.2;
CREATE FUNCTION forge() RETURNS text LANGUAGE sql RETURN set_config('request.jwt.claims', '{{"a": 1}}', true);
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM public.orders';
GRANT SELECT (id, name) ON customers TO clerk;
"""
LISTED = DatabaseSettings(
    schemas=("public", "archive"), tables=("customers", "orders", 'Odd "Name" %s'), functions=("with_tax",)
)


@pytest.fixture(scope="session")
def shop_database(postgres):  # noqa: F811
    return postgres.create(SHOP)


@pytest.fixture(scope="session")
def shop_url(postgres, shop_database):  # noqa: F811
    return postgres.url(shop_database)


@pytest.fixture(scope="session")
def live_shop(shop_url):
    """As the superuser, so that no missing grant hides a hole in the firewall."""
    with PostgresWorkspace(shop_url, settings=LISTED) as workspace:
        workspace.catalog()
        yield workspace


@pytest.fixture(scope="session")
def example():
    stored = tomllib.loads((EXAMPLE / "mas.toml").read_text())
    return {"settings": DatabaseSettings(**stored["database"]), "rules": HouseRules(**stored["house"])}


@pytest.fixture(scope="session")
def tenants(inspection_url, example):  # noqa: F811
    with ExitStack() as stack:
        yield [
            stack.enter_context(PostgresWorkspace(inspection_url, claims={"tenant": tenant}, **example))
            for tenant in ("northgas", "harbour")
        ]
