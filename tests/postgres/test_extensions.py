"""Extensions in a schema of their own, as Supabase installs them."""

import pytest

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import PostgresWorkspace
from mas.data.errors import Restricted

SETUP = """
DO $$ BEGIN CREATE ROLE member; CREATE ROLE guest; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
CREATE SCHEMA extensions;
CREATE EXTENSION citext SCHEMA extensions;
CREATE EXTENSION hstore SCHEMA extensions;
CREATE EXTENSION dblink SCHEMA extensions;
SET search_path = public, extensions;
CREATE DOMAIN facts AS hstore;
CREATE TABLE users (email citext, about facts);
INSERT INTO users VALUES ('Ana@Example.org', 'team=>red');
CREATE TABLE logins (email citext);
INSERT INTO logins VALUES ('ana@example.org'), ('ANA@EXAMPLE.ORG'), ('Ana@Example.org');
CREATE TABLE notes AS SELECT 'hello' AS note;
CREATE FUNCTION is_known() RETURNS bool LANGUAGE plpgsql STABLE
    AS $$ BEGIN RETURN EXISTS (SELECT FROM users WHERE email = 'ana@example.org'); END $$;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY known ON notes USING (is_known());
CREATE TABLE extensions.secrets AS SELECT 'canary' AS word;
CREATE FUNCTION extensions.tell(int, int) RETURNS text LANGUAGE sql
    IMMUTABLE RETURN (SELECT word FROM secrets);
CREATE FUNCTION extensions.initcap(users) RETURNS text LANGUAGE sql IMMUTABLE RETURN tell(1, 1);
CREATE OPERATOR extensions.<=> (LEFTARG = int, RIGHTARG = int, FUNCTION = tell);
GRANT USAGE ON SCHEMA extensions TO member;
GRANT SELECT ON ALL TABLES IN SCHEMA public, extensions TO member, guest;
"""


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.url(postgres.create(SETUP))


@pytest.fixture(scope="module")
def workspace(url):
    with PostgresWorkspace(url, settings=DatabaseSettings(role="member", functions=("tell",))) as opened:
        yield opened


@pytest.mark.parametrize(
    ("sql", "cell"),
    [
        ("SELECT count(*) FROM users WHERE email = 'ana@example.org'", "1"),
        ("SELECT count(*) FROM users JOIN logins USING (email)", "3"),
        ("SELECT count(*) FROM logins WHERE email LIKE 'ana%'", "3"),
        ("SELECT count(*) FROM notes", "1"),
        ("SELECT about -> 'team' FROM users", "red"),
        ("SELECT replace(max(email), 'example', 'x') AS secrets FROM users", "Ana@x.org"),
    ],
)
def test_an_extensions_type_behaves_as_it_does_in_psql(workspace, sql, cell):
    assert workspace.query(sql)[0].preview == ((cell,),)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT word FROM secrets",
        "SELECT word FROM extensions.secrets",
        "SELECT tell(1, 1)",
        "SELECT extensions.tell(1, 1)",
        "SELECT initcap(u) FROM users u",
        "SELECT u.initcap FROM users u",
        "SELECT 1 <=> 1",
        "SELECT dblink_get_connections()",
        "SELECT akeys(about) FROM users",
        "SELECT to_json('(a)'::secrets)",
        "SELECT to_json(CAST('(a)' AS secrets))",
    ],
)
def test_nothing_else_in_its_schema_is_admitted(workspace, sql):
    with pytest.raises(Restricted):
        workspace.query(sql)


def test_a_role_that_cannot_use_the_schema_is_warned(url, workspace):
    with PostgresWorkspace(url, settings=DatabaseSettings(role="guest")) as guest:
        assert ["lacks USAGE on the schema extensions" in warning for warning in guest.warnings()] == [True]
    assert not workspace.warnings()
