"""A question that is asked again."""

import json

import pytest

from tests.scripted import ORDERS, QUESTION, TEAM, Scripted, write_task
from tests.serving import serving
from tests.traces.runs import mas

DATA = "task/context"


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_task(tmp_path / "task")

    def ask(url, *flags, question=QUESTION):
        done = mas("ask", DATA, question, "--json", "--effort", "low", "--base-url", url, *flags)
        return json.loads(done.stdout) | {"stderr": done.stderr}

    return ask


def test_it_gets_its_saved_answer_with_the_model_server_off(ask):
    with serving(Scripted(TEAM)) as url:
        first = ask(url)
    again = ask(url, question=f" {QUESTION.rstrip('?')} ")
    assert again["usage"]["model_calls"] == 0
    assert [again[name] for name in ("rows", "status", "confidence")] == [
        [["460"]],
        "approved",
        first["confidence"],
    ]
    assert f"Using the saved answer of {first['run']}" in again["stderr"]
    assert mas("replay", "--strict", again["run"]).exit_code == 0


def test_the_team_is_asked_anew_on_request_and_after_a_change_of_data_rules_or_settings(ask, tmp_path):
    with serving(Scripted(TEAM)) as url:
        ask(url)
        assert ask(url, "--fresh")["usage"]["model_calls"]
        assert ask(url, "--strict")["usage"]["model_calls"]
        (tmp_path / DATA / "more_orders.csv").write_text(ORDERS)
        assert ask(url)["usage"]["model_calls"]
        assert not ask(url)["usage"]["model_calls"]
        assert mas("remember", DATA, "Revenue is before tax.").exit_code == 0
        assert ask(url)["usage"]["model_calls"]
