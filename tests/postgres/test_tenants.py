"""The worked example: row-level security decides what is seen."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import PostgresWorkspace, verified_claims
from mas.errors import ConfigError, DataError, QueryError
from tests.postgres.server import EXAMPLE, SECRET, token
from tests.workspace.conftest import store

LEAKS = "SELECT site FROM image_summary WHERE peak_methane_ppm > 500"


def test_two_tenants_get_different_answers_even_at_the_same_time(tenants):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda workspace: workspace.query(LEAKS)[0].preview, tenants * 3))
    assert answers == [(("Tromsø Terminal",),), (("Quay Seven",),)] * 3


def test_a_verified_token_selects_the_rows_and_none_selects_none(inspection_url, example, monkeypatch):
    monkeypatch.setenv("MAS_JWT_SECRET", SECRET)
    for claims, count in ((verified_claims(token("harbour"), example["settings"]), "2"), (None, "0")):
        with PostgresWorkspace(inspection_url, claims=claims, **example) as workspace:
            assert workspace.query("SELECT count(*) FROM images")[0].preview == ((count,),)


def test_profiles_matches_and_remarks_hold_nothing_of_the_other_tenant(tenants, postgres, inspection_url):
    postgres.execute(inspection_url.rpartition("/")[2], "ANALYZE")
    north, harbour = tenants
    assert [table.rows for table in harbour.catalog().tables] == [2, 2, 2, 2]
    assert {match.value for match in north.match_values("rust at birch valley")} == {"Birch Valley"}
    assert harbour.match_values("rust at birch valley") == ()
    result, _ = harbour.query("SELECT count(*) FROM images WHERE site ILIKE 'birch valey'")
    assert "Quay Seven" in result.remarks
    for word in ("Birch", "northgas", "Heron", "1340"):
        assert word in north.catalog().model_dump_json()
        assert word not in harbour.catalog().model_dump_json() + result.remarks


def test_what_keys_memory_differs_by_identity_and_survives_a_renewed_token(inspection_url, example):
    def keys(**claims):
        with PostgresWorkspace(
            inspection_url, claims={"tenant": "harbour", **claims}, **example
        ) as workspace:
            catalog = workspace.catalog()
            return {catalog.identity, *(table.digest for table in catalog.tables)}

    first = keys(sub="omar", exp=1)
    assert first == keys(sub="omar", exp=2)
    assert not first & keys(sub="olga", exp=1)


def test_the_catalog_has_comments_and_keys_but_no_forbidden_column(tenants):
    catalog = tenants[0].catalog()
    assert (catalog.dialect, catalog.notices) == ("postgres", ())
    assert "### annotations\n- **severity**: From 1 (cosmetic) to 5 (repair at once).\n" in catalog.knowledge
    assert [join.table for join in catalog.joins if join.declared] == ["annotations", "gas_readings"]
    assert "operator_phone" not in catalog.model_dump_json()
    assert tenants[0].match_values('"555-0101"') == ()


def test_every_row_points_to_a_picture(tenants):
    paths = [path for w in tenants for _, path in w.query("SELECT id, path FROM images")[0].preview]
    assert sorted(EXAMPLE / path for path in paths) == sorted(EXAMPLE.glob("images/*.png"))


def test_a_role_that_bypasses_the_policies_is_warned_of(postgres):
    url = postgres.url(
        postgres.create(
            "CREATE ROLE keeper; CREATE TABLE own (n int); CREATE TABLE safe (n int);"
            "ALTER TABLE own OWNER TO keeper, ENABLE ROW LEVEL SECURITY;"
            "ALTER TABLE safe ENABLE ROW LEVEL SECURITY; CREATE VIEW leaky AS TABLE safe;"
            "CREATE VIEW tight WITH (security_invoker) AS TABLE safe;"
            "GRANT SELECT ON safe, leaky, tight TO keeper"
        )
    )
    for claims, said in (
        (None, "postgres bypasses row-level security, "),
        ({"role": "keeper"}, "in leaky, own, by"),
    ):
        with PostgresWorkspace(url, settings=DatabaseSettings(), claims=claims) as workspace:
            [notice] = workspace.catalog().notices
            assert said in notice


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"role": "nobody_at_all"}, "nobody_at_all"),
        ({"role": "none"}, "no role none"),
        ({"schemas": ["pubic"]}, "no schema pubic"),
        ({"tables": ["users"]}, "no users in the listed schemas"),
    ],
)
def test_settings_that_name_nothing_are_refused(inspection_url, settings, said):
    with pytest.raises(ConfigError, match=said):
        PostgresWorkspace(inspection_url, settings=DatabaseSettings(**settings))


def test_attached_tables_join_by_name_and_their_text_stays_text(inspection_url, example, tmp_path):
    nasty = "'); DROP TABLE images; -- \\ %s $1 set_config(1)"
    found = store(
        tmp_path / "found.duckdb",
        f"""CREATE TABLE findings AS FROM (VALUES (4, true, '{nasty.replace("'", "''")}'), (5, true, NULL))
            t(image_id, rust, note); CREATE TABLE nothing (n BIGINT)""",
    )
    with PostgresWorkspace(inspection_url, claims={"tenant": "northgas"}, **example) as workspace:
        workspace.catalog()
        workspace.attach(found)
        result, _ = workspace.query(
            "WITH rusty AS (SELECT image_id, note FROM findings WHERE rust) "
            "SELECT id, path, note FROM images JOIN rusty ON image_id = id"
        )
        assert (result.preview, result.sources) == ((("4", "images/4.png", nasty),), ("findings", "images"))
        assert workspace.query("SELECT n + 1 FROM nothing")[0].rows == 0
        assert "findings" in [table.name for table in workspace.catalog().tables]
        with pytest.raises(DataError, match="has a table of that name"):
            workspace.attach(store(tmp_path / "clash.duckdb", "CREATE TABLE Images (n INT)"))
        with pytest.raises(QueryError, match="Write a query"):
            workspace.files()
