import os
import re
import subprocess
from contextlib import closing

import pytest
from click.testing import CliRunner

from mas.cli import main
from mas.config.settings import Settings
from mas.data.sandbox import unavailable
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData
from mas.errors import QueryError
from mas.tools import effects as e
from tests.load.test_parquet import SALES, size_of, write
from tests.scripted import TEAM, Ran, Scripted, submit
from tests.servers.conftest import new_name
from tests.servers.starting import SeaweedFS, started
from tests.serving import MAS, mas, serving


@pytest.fixture(autouse=True)
def store(monkeypatch, tmp_path):
    server = started(SeaweedFS)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    files = {"AWS_CONFIG_FILE": tmp_path / "config", "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials"}
    for name, value in {**server.variables, **files, "MAS_CACHE_DIR": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    return server


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write(folder / "sales", SALES, ", PARTITION_BY (year, region)")
    write(folder / "odd #1 %20é.parquet", "SELECT 1 AS n")
    (folder / "ports.csv").write_text("port,country\nOslo,Norway\nLima,Peru\nZanzibar,Tanzania\n")
    (folder / "knowledge.md").write_text("A sale is counted once.")
    return folder


@pytest.fixture(scope="module")
def url(local):
    prefix = f"lake/{new_name()}"
    for file in filter(os.path.isfile, local.rglob("*")):
        started(SeaweedFS).put(f"{prefix}/{file.relative_to(local)}", file.read_bytes())
    return f"s3://{prefix}"


def invoke(*arguments, **variables):
    return CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False)


def opened(url):
    return closing(TaskData(Access.under(Settings(unconfined_python=bool(unavailable())), "", url)))


def test_a_prefix_gives_what_the_same_folder_gives_and_its_parquet_is_not_fetched(url, local, tmp_path):
    sql = (
        "SELECT year, country, sum(n), min(file) FROM sales JOIN ports USING (port) GROUP BY ALL ORDER BY ALL"
    )
    remote = [invoke("inspect", f"{url}/").stdout, invoke("sql", url, sql).stdout]
    assert size_of(tmp_path / "cache") < size_of(local) / 5
    assert remote == [invoke("inspect", str(local)).stdout, invoke("sql", str(local), sql).stdout]
    assert "2022,Tanzania,45" in remote[1]


def test_one_object_or_one_table_can_be_named(url):
    assert invoke("sql", f"{url}/odd #1 %20é.parquet", 'FROM "odd #1 %20é"').stdout.split() == ["n", "1"]
    assert invoke("sql", f"{url}/sales", "SELECT count(*) AS n FROM sales").stdout.split() == ["n", "30000"]


def test_parquet_with_no_extension_is_read_in_place(store, tmp_path):
    prefix, content = f"lake/{new_name()}/sales", write(tmp_path / "new", SALES).read_bytes()
    for day in (1, 2):
        store.put(f"{prefix}/day={day}/20240101_120000_00007_abcde_{day}", content)
    store.put(f"{prefix}/LICENSE", b"Free")
    for _ in ("listed anew", "from the cache"):
        assert invoke("sql", f"s3://{prefix}", "SELECT count(id) FROM sales").stdout.split()[1:] == ["60000"]
    assert size_of(tmp_path / "cache") < len(content) / 5


def test_changed_and_removed_objects_are_noticed(store, tmp_path):
    prefix = f"lake/{new_name()}"

    def total(*numbers):
        for n in numbers:
            store.put(
                f"{prefix}/t_{n % 10}.parquet", write(tmp_path / "new", f"SELECT {n} AS n").read_bytes()
            )
        return invoke("sql", f"s3://{prefix}", "SELECT sum(n) FROM t").stdout.split()[1]

    assert total(1, 2, 3) == "6"
    store.client.delete_file(f"{prefix}/t_3.parquet")
    assert total(10**12 + 2) == str(10**12 + 3)


def test_no_other_object_is_read_and_none_is_written(url, store):
    store.put("lake/secret.csv", b"word\ncanary")
    with opened(url) as data:
        own = data.workspace.files()["sales"].locations[0]
        for sql in ("FROM 's3://lake/secret.csv'", f"COPY (SELECT 1) TO '{own}'", f"FROM glob('{url}/*')"):
            with pytest.raises(QueryError):
                data.workspace.query(sql)
            with data.workspace._cursor(60) as cursor, pytest.raises(QueryError):
                cursor.rows(sql)
        program = e.RunPython(code="result = int(sql('SELECT year FROM sales').year.max())")
        assert data.perform(program)[0].preview == (("2023",),)


@pytest.mark.parametrize(
    ("variables", "place", "said"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "hunter2-wrong"}, "s3://lake", "access was denied. Check"),
        ({"AWS_ACCESS_KEY_ID": None}, "s3://lake", "access was denied. Set"),
        ({}, "s3://lake/nothing", "no object under it"),
        ({}, "s3://nowhere/at/all", "no object under it"),
        ({}, "s3://ana:hunter2/x@lake/a", "write the URL as"),
    ],
)
def test_a_store_that_cannot_be_read_gives_the_cause(variables, place, said):
    done = invoke("inspect", place, **variables)
    assert (done.exit_code, said in done.stderr, "hunter2" in done.stderr) == (2, True, False), done.stderr


def test_the_keys_may_come_from_a_profile(url, tmp_path):
    (tmp_path / "credentials").write_text(
        "[work]\naws_access_key_id = ana\naws_secret_access_key = hunter2-secret"
    )
    assert invoke("inspect", url, AWS_ACCESS_KEY_ID=None, AWS_PROFILE="work").exit_code == 0


@pytest.mark.parametrize("key", ["ana", ""])
def test_only_the_endpoint_is_contacted(url, store, tmp_path, key):
    command = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect", "-o", tmp_path / "calls", *MAS]
    command += ["sql", url, "SELECT sum(n) FROM sales"]
    done = subprocess.run(
        command, env={**os.environ, "AWS_ACCESS_KEY_ID": key}, capture_output=True, check=False
    )
    assert done.returncode == (0 if key else 2), done.stderr
    reached = re.findall(r'_port=htons\((\d+)\).*?"(.+?)"', (tmp_path / "calls").read_text())
    assert {f"http://{host}:{port}" for port, host in reached} == {store.endpoint}


def test_a_report_its_rerun_and_a_rule_store_no_key(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert invoke("remember", url, "A port is where a sale was shipped").exit_code == 0
    assert "where a sale was shipped" in invoke("remember", f"{url}/").stdout
    first = invoke("report", url, "--no-model", "--run", "first", "--out", "report.ipynb")
    again = invoke("rerun", "first", "--data", url)
    assert (first.exit_code, again.exit_code, "0 of the report's" in again.stdout) == (0, 0, True), (
        again.output
    )
    assert b"hunter2" not in b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_ask_answers_and_stores_no_key(url, tmp_path):
    model = Scripted(TEAM, executor=submit("SELECT count(*) AS n FROM sales WHERE port = 'Zanzibar'"))
    with serving(model) as endpoint:
        done = mas("ask", url, "Sales in Zanzibar?", "--base-url", endpoint, "--session", "one", cwd=tmp_path)
    assert Ran(tmp_path / "runs" / "one").prediction == ["n", "1"], done.stderr
    assert "counted once" in model.seen_by("executor")
    assert b"hunter2" not in b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
