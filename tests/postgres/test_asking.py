"""The whole team on the worked example."""

import json

import pytest
from click.testing import CliRunner

import mas
from mas.cli import main
from mas.config.settings import load_settings
from mas.errors import ConfigError
from mas.runs.conversation import open_conversation
from tests.postgres.server import EXAMPLE, SECRET, token
from tests.scripted import TEAM, Ran, Scripted, submit
from tests.team.test_vision import FORM, images_shown

SITES = submit("SELECT site, count(*) AS n FROM images GROUP BY site ORDER BY site")


@pytest.fixture
def ask(inspection_url, tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_JWT_SECRET", SECRET)
    monkeypatch.chdir(EXAMPLE)

    async def ask(tenant, model, session=None, **settings):
        chosen = load_settings(jwt=token(tenant), memory=tmp_path / "memory", **settings)
        async with open_conversation(
            inspection_url, tmp_path / (session or tenant), chosen, model=model
        ) as talk:
            await talk.ask("How many images has each site?")
        return Ran(tmp_path / (session or tenant))

    return ask


async def test_two_tenants_get_different_answers_and_nothing_of_one_reaches_the_other(ask, tmp_path):
    noting = {"tables": ["images"], "notes": [{"table": "images", "note": "Mostly Birch Valley."}]}
    north = await ask("northgas", Scripted(TEAM, executor=SITES, schema=noting), effort="high")
    model = Scripted(TEAM, executor=SITES)
    harbour = await ask("harbour", model, effort="high")
    assert north.prediction == ["site,n", "Birch Valley,2", "Tromsø Terminal,2"]
    assert harbour.prediction == ["site,n", "Quay Seven,1", "Saltmarsh Depot,1"]
    assert "Birch" not in "".join(map(model.seen_by, list(model.prompts)))
    with pytest.raises(ConfigError, match="another identity"):
        await ask("harbour", model, session="northgas")
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert not [secret for secret in (b"eyJ", SECRET.encode(), b"postgresql://") if secret in stored]


async def test_restricted_data_is_refused_even_if_every_analyst_goes_along(ask):
    tries = [submit("SELECT email FROM auth.users"), submit("SELECT id, path, operator_phone FROM images")]
    model = Scripted(TEAM, executor=[*tries, {"action": "give_up", "thought": "It is restricted."}])
    ran = await ask("northgas", model, solo=True)
    assert (ran.status, ran.prediction) == ("rejected", None)
    assert model.seen_by("executor").count("Error: Restricted: ") == 3
    assert "555-01" not in str(ran.records)


async def test_the_vision_analyst_is_shown_only_the_images_of_the_tenant(ask):
    def looks(sql):
        return {"action": "images", "code": sql, "thought": "Is there rust?"}

    def sees(prompt):
        return {"values": [{"field": "corrosion", "value": "yes"}]} if prompt.messages[1].images else FORM

    moves = [
        looks("SELECT replace(path, '4', '5'), id, path FROM images WHERE id = 4"),
        looks("SELECT path, id FROM images WHERE id = 4"),
        submit("SELECT i.id, i.path, f.corrosion FROM images i JOIN image_findings f ON f.image = i.path"),
    ]
    model = Scripted(TEAM, executor=moves, vision=sees)
    ran = await ask("northgas", model, effort="low")
    assert "No cell holds 'images/5.png'" in model.seen_by("executor")
    assert len(images_shown(model)) == 1
    assert (ran.status, ran.prediction) == ("approved", ["id,path,corrosion", "4,images/4.png,yes"])


def test_inspect_and_sql_take_the_url_and_the_identity(inspection_url):
    def invoke(*arguments, jwt=None):
        variables = {"MAS_JWT": jwt or token("harbour"), "MAS_JWT_SECRET": SECRET}
        return CliRunner().invoke(main, [*arguments, "--config", str(EXAMPLE / "mas.toml")], env=variables)

    count = ("sql", inspection_url, "SELECT count(*) AS n FROM images")
    assert invoke(*count).stdout.split() == ["n", "2"]
    assert invoke(*count, jwt=token("harbour")[:-4] + "AAAA").exit_code == 2
    assert "row-level security" in invoke(*count, "--role", "postgres").stderr
    tables = json.loads(invoke("inspect", inspection_url, "--json").stdout)["tables"]
    assert {table["name"]: table["rows"] for table in tables}["images"] == 2


def test_a_rule_stays_with_the_identity_that_saved_it(inspection_url, shop_url, tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_JWT_SECRET", SECRET)
    file = tmp_path / "rules.toml"
    north, harbour = (
        {"config": EXAMPLE / "mas.toml", "rules": file, "jwt": token(tenant)}
        for tenant in ("northgas", "harbour")
    )
    rule = mas.remember(inspection_url, "Leave out the site Birch Valley.", **north)
    assert mas.remember(inspection_url.replace("postgresql:", "postgres:"), **north) == [rule]
    assert mas.remember(inspection_url, **harbour) == mas.remember(shop_url, rules=file) == []
    with pytest.raises(mas.DataError, match="no rule"):
        mas.forget(inspection_url, rule.id, **harbour)
    assert "northgas" not in file.read_text()


async def test_the_team_is_shown_only_the_askers_rules(ask, inspection_url, tmp_path):
    file = tmp_path / "rules.toml"
    mas.remember(inspection_url, "Sites are listed by canary.", rules=file, jwt=token("northgas"))
    for tenant in ("northgas", "harbour"):
        ran = await ask(tenant, model := Scripted(TEAM, executor=SITES), rules=file, effort="low")
        seen = ["by canary" in text for text in (model.seen_by("executor"), json.dumps(ran.records))]
        assert seen == [tenant == "northgas"] * 2
