import itertools
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mas.config.settings import load_settings
from tests.scripted import TEAM, Ran, Scripted, submit, write_task
from tests.serving import serving

ROOT = Path(__file__).parents[2]
INLINE = ("--runtime", "inline")


def test_answers_go_to_stdout_and_a_failed_task_exits_1(invoke, tmp_path):
    (write_task(tmp_path / "tasks/task_2") / "task.json").write_text("{")
    with serving(Scripted(TEAM)) as url:
        result = invoke("run", "tasks", "--base-url", url, *INLINE)
    (run,) = (tmp_path / "runs").iterdir()
    assert result.exit_code == 1
    assert "task_1  approved" in result.stdout
    assert "  460\n" in result.stdout
    assert "task.json is not valid JSON" in result.stdout
    assert f"Digest: {json.loads((run / 'summary.json').read_text())['digest']}" in result.stderr


def test_the_examples_reproduce_their_gold_with_the_scripted_model(invoke):
    command = [
        sys.executable,
        ROOT / "benchmarks/scripted_model.py",
        "--input",
        ROOT / "tasks",
        "--gold",
        ROOT / "tasks",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert invoke("run", ROOT / "tasks", "--out", "out", "--base-url", url, *INLINE).exit_code == 0
        finally:
            server.kill()
    assert json.loads(invoke("eval", "out", "--gold", ROOT / "tasks", "--json").stdout)["accuracy"] == 1


def test_a_wrong_url_stops_the_run_with_one_line_and_writes_nothing(invoke, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = invoke("run", "tasks", "--base-url", f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert "check the base URL" in result.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("efort = 'low'", "bad setting efort: no such setting"),
        ("[analysts.coordinator]\nadvisory = true", "cannot be advisory"),
        ("[analysts.planer]\nmodel = 'x'", "analysts.planer: no such analyst"),
        ("without = ['schema']", "bad setting without"),
        ("reviewers = ['absent']", "no installed package adds a reviewer named absent"),
        ("effort = ", "cannot read mas.toml"),
    ],
)
def test_a_bad_setting_is_named(invoke, tmp_path, toml, cause):
    (tmp_path / "mas.toml").write_text(toml, "utf-16")
    result = invoke("run", "tasks")
    assert result.exit_code == 2
    assert cause in result.stderr


def test_the_environment_names_the_endpoint_and_no_secret_or_data_reaches_the_logs(invoke, tmp_path):
    (tmp_path / "mas.toml").write_text(
        "[model.extra_body]\napi_key = 'sk-extra'\n[images]\nbase_url = 'http://me:sk-image@127.0.0.1/?k=sk-query'"
    )
    with serving(Scripted(TEAM)) as url:
        variables = {"MODEL_API_URL": url, "MODEL_API_KEY": "sk-main", "MODEL_NAME": "scripted"}
        assert invoke("run", "tasks", "--log-dir", "logs", *INLINE, env=variables).exit_code == 0
    written = [
        file for folder in ("runs", "logs") for file in (tmp_path / folder).rglob("*") if file.is_file()
    ]
    assert not [file for file in written if b"sk-" in file.read_bytes()]
    logs = (tmp_path / "logs/mas.log").read_text()
    assert {json.loads(line)["event"] for line in logs.splitlines()} == {"turn", "task ended"}
    assert not [word for word in ("revenue", "orders", "Oslo") if word in logs]


def test_a_run_rides_out_a_faulty_server(invoke, tmp_path, monkeypatch):
    monkeypatch.setattr("mas.llm.sender.PAUSES", (0.01,) * 6)
    empty = {"choices": [{"message": {"role": "assistant", "content": None}, "finish_reason": "stop"}]}
    faults = [
        (429, {"Retry-After": "0"}, "{}"),
        (503, {}, "{}"),
        (200, {"Content-Type": "text/html"}, "<html>Bad gateway</html>"),
        (200, {"Content-Length": "999"}, '{"choices": ['),
        (200, {}, json.dumps(empty)),
    ]
    schedule = itertools.chain.from_iterable((fault, None) for fault in faults)
    with serving(Scripted(TEAM), lambda: next(schedule, None)) as url:
        assert (
            invoke("run", "tasks", "--out", "out", "--base-url", url, "--effort", "high", *INLINE).exit_code
            == 0
        )
    assert next(schedule, "used up") == "used up"
    assert (Ran(tmp_path / "out").status, Ran(tmp_path / "out").prediction) == (
        "approved",
        ["revenue", "460"],
    )


def test_text_from_a_file_cannot_drive_the_terminal(invoke, tmp_path):
    write_task(tmp_path / "tasks/task_1", "Who\x1b[2J?", {"odd.csv": "na\x1bme\n[bold]\x1b]0;x\x07\n"})
    with serving(Scripted(TEAM, executor=submit("FROM odd"))) as url:
        shown = invoke(
            "run", "tasks", "--out", "out", "--base-url", url, "--effort", "low", *INLINE, color=True
        ).stdout
    assert "[bold]\\x1b]0;x\\x07" in shown
    for text in (shown, invoke("inspect", "tasks/task_1", color=True).stdout):
        assert "\x1b]" not in text
        assert "\x1b[2J" not in text
    assert Ran(tmp_path / "out").prediction[1] == "[bold]\x1b]0;x\x07"


def test_inspect_and_sql_show_what_the_team_sees(invoke, tmp_path):
    (tmp_path / "tasks/task_1/context/odd.bin").write_bytes(b"\0")
    seen = json.loads(invoke("inspect", "tasks/task_1", "--json").stdout)
    assert {table["name"]: table["rows"] for table in seen["tables"]} == {"customers": 3, "orders": 4}
    assert "odd.bin" in seen["notices"][0]
    joined = invoke(
        "sql",
        "tasks/task_1",
        "-- top\nSELECT name FROM orders JOIN customers USING (customer_id) WHERE amount > 200",
    )
    assert joined.stdout.split() == ["name", "Bo"]
    refused = invoke("sql", "tasks/task_1/context/orders.csv", "DROP TABLE orders")
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert invoke("sql", "nowhere", "SELECT 1").exit_code == 2


def test_inspect_shows_the_evidence_for_a_table_that_a_run_drew_from_a_document(invoke, tmp_path):
    (tmp_path / "tasks/task_1/context/vans.md").write_text("| van | kg |\n|---|---|\n| V-1 | 1,200 |\n")
    with serving(Scripted(TEAM)) as url:
        invoke("run", "tasks", "--out", "out", "--base-url", url, "--effort", "low", *INLINE)
    assert invoke("inspect", "out/task_1").stdout.split("Evidence for vans")[1].split()[-5:] == [
        "1",
        "kg",
        "1200",
        "35-40",
        "1,200",
    ]


def test_help_imports_nothing_heavy():
    probe = "import sys, mas.cli; mas.cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "click" in loaded
    assert not {"ray", "duckdb", "pandas", "pydantic", "openai", "rich"} & set(loaded)


def test_a_prompt_that_the_server_always_fails_on_does_not_stop_the_run(invoke, monkeypatch):
    monkeypatch.setattr("mas.llm.sender.PAUSES", (0.001,) * 6)
    with serving(Scripted(TEAM), lambda: (500, {}, "{}")) as url:
        result = invoke("run", "tasks", "--base-url", url, "--solo", *INLINE)
    assert "task_1  failed" in result.stdout
    assert "fails on this prompt" in result.stdout


def test_a_key_for_openai_is_not_sent_to_an_endpoint_that_a_file_names(invoke, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-own")
    for url, sent in (("http://127.0.0.1:9/v1", False), ("https://api.openai.com/v1", True)):
        (tmp_path / "mas.toml").write_text(f"model.base_url = '{url}'")
        assert bool(load_settings().model.api_key) == sent
