import asyncio
import json
import re
import shutil

import pytest

from mas.config.settings import Settings
from mas.journal.file import Blobs
from mas.journal.records import from_json
from mas.replay.fork import fork_task
from mas.replay.verify import replay_run
from mas.runtime.agent_host import current_key
from mas.runtime.base import WorkerDied
from mas.runtime.inline import InlineRuntime
from tests.scripted import ORDERS, RIGHT, TEAM, WRONG, Always, Ran, Scripted, solve, submit, write_task
from tests.scripted import run as run_team
from tests.traces.runs import as_other_code, claim_other_code, first, forge, mas, message, rewrite, sent


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def failure(run, *options):
    result = mas("replay", run, *options)
    assert result.exit_code == 1, result.output
    return result.stdout


def digest_of(run):
    return json.loads((run / "summary.json").read_bytes())["digest"]


def test_a_copied_run_replays_exactly_and_is_left_as_it_was(run):
    before = contents(run)
    result = mas("replay", run, "--digest", digest_of(run))
    turns = sum(r["kind"] == "turn" for n in (1, 2, 3) for r in Ran(run, f"task_{n}").records)
    assert result.exit_code == 0
    assert f"Replayed 3 task(s) exactly: {turns} turns" in result.stdout
    assert "2 prediction(s)" in result.stdout
    assert {"replan", "retry"} <= set(Ran(run).actions)
    assert contents(run) == before


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda lines: [lines[0].replace(b"revenue", b"profits"), *lines[1:]], "line 1: the hash chain"),
        (lambda lines: [*lines[:4], lines[5], lines[4], *lines[6:]], "line 5: the hash chain"),
        (lambda lines: [*lines[:7], *lines[8:]], "line 8: the hash chain"),
        (lambda lines: lines[:-1], "not the one that the run sealed"),
        (lambda lines: lines[:20], "not the one that the run sealed"),
        (lambda lines: [*lines[:20], lines[20][:50]], "cut short in line 21"),
        (lambda lines: [*lines, b"{}"], "cut short"),
        (lambda lines: [], "journal.jsonl is empty"),
    ],
    ids=["edited", "reordered", "dropped", "last-dropped", "truncated", "torn", "appended", "emptied"],
)
def test_a_spoilt_journal_is_caught(run, spoil, said):
    file = run / "task_1" / "journal.jsonl"
    file.write_bytes(b"".join(spoil(file.read_bytes().splitlines(keepends=True))))
    assert said in failure(run, "--task", "1")


def replace_in(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (
            lambda r: replace_in(r / "task_1/prediction.csv", "460", "999"),
            'task_1: in prediction.csv, line 2 is "999", but the journal',
        ),
        (lambda r: (r / "task_1/prediction.csv").unlink(), "task_1: cannot read prediction.csv"),
        (
            lambda r: shutil.copy(r / "task_1/prediction.csv", r / "task_3"),
            "task_3: there is a prediction.csv",
        ),
        (
            lambda r: replace_in(r / "task_3/trace.json", "rejected", "approved"),
            "task_3: in trace.json, status is",
        ),
        (
            lambda r: replace_in(r / "task_1/trace.json", '"doubts": [],', ""),
            "task_1: in trace.json, doubts is nothing",
        ),
        (
            lambda r: replace_in(r / "summary.json", '"approved": 2', '"approved": 3'),
            "statuses.approved is 3",
        ),
        (lambda r: shutil.rmtree(r / "task_3"), "task_3: journal.jsonl is missing"),
        (
            lambda r: shutil.copytree(r / "task_2", r / "task_4"),
            "task_4, line 1: this is the journal of task_2",
        ),
        (lambda r: rewrite(r, None, list.pop), "run.jsonl has no seal"),
        (lambda r: (r / "run.jsonl").unlink(), "run.jsonl is missing"),
        (lambda r: (r / "blobs" / Ran(r).trace["answer"]["blob"]).write_text("x\n1\n"), "has been changed"),
    ],
    ids=[
        *("prediction", "no-prediction", "planted-prediction", "trace", "trace-field", "summary"),
        *("no-task", "planted-task", "no-seal", "no-run-journal", "blob"),
    ],
)
def test_a_spoilt_file_is_caught(run, spoil, said):
    spoil(run)
    task = re.search(r"task_\d", said)
    assert said in failure(run, *(["--task", task[0]] if task else []))


def swap_turns(records):
    a, b = [r["seq"] for r in records if r["kind"] == "turn" and r["agent"] == "coordinator"][2:4]
    records[a], records[b] = records[b], records[a]


def reply(records, agent):
    return first(records, tool="AskModel", agent=agent)["outcome"]["value"]


def add_an_effect(records):
    effect = first(records, tool="RunSql")
    records.insert(effect["seq"], effect | {"key": "planted"})


FORGERIES = {
    "message": (
        lambda rs: message(rs, "Final")["payload"].update(doubts=["None at all."]),
        r"turn \w{16}, coordinator: sent\[1\].payload.doubts\[0\] is nothing, but the bus",
    ),
    "memory": (lambda rs: first(rs, kind="turn", agent="explorer")["writes"].clear(), "explorer: it reads"),
    "route": (lambda rs: sent(rs, "Explore")[0].update(reason="I felt like it"), r"sent\[0\].reason"),
    "receiver": (lambda rs: sent(rs, "Submission")[1]["sent"].pop(), r"executor: sent\[\d\] is nothing"),
    "reply": (
        lambda rs: reply(rs, "plan_critic").update(text='{"objections": []}'),
        r"plan_critic: sent\[0\].payload.objections\[0\]",
    ),
    "prompt": (
        lambda rs: first(rs, tool="AskModel")["request"]["prompt"]["messages"][0].update(content="Be nice."),
        r"request.prompt.messages\[0\].content is \"Be nice.\"",
    ),
    "dropped-effect": (lambda rs: rs.remove(first(rs, tool="Audit")), "auditor: it asks for Audit"),
    "planted-effect": (add_an_effect, "executor: nobody asks for this RunSql"),
    "dropped-turn": (
        lambda rs: rs.remove(first(rs, kind="turn", agent="planner")),
        "its inbox does not call for",
    ),
    "swapped-turns": (swap_turns, "belongs to no turn|its inbox does not call for"),
    "question": (lambda rs: rs[0].update(question="Why?"), "another question"),
    "effort": (lambda rs: rs[0].update(effort="low"), "but the replay gives"),
    "policy": (lambda rs: rs[0]["policies"]["verifier"].update(strict=True), "verifier.strict is true"),
    "code": (lambda rs: rs[0].update(code="0" * 16), "a version of the code that run.jsonl does not"),
    "outsider": (lambda rs: rs.insert(3, rs[1]), "a Question comes from outside"),
    "closed-early": (lambda rs: rs.pop(-2), "closed before its team has finished"),
    "nonsense": (lambda rs: rs[1]["sent"].clear(), "a record that mas does not write"),
    "rules": (
        lambda rs: rs[0]["rules"]["tools"]["reporter"].append("RunSql"),
        "of the rules, tools.reporter",
    ),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forger_who_seals_the_chain_again_is_caught_by_the_analysts(run, name):
    edit, said = FORGERIES[name]
    forge(run, edit)
    assert re.search(said, failure(run, "--task", "task_1"))


def test_sealing_again_what_no_analyst_depends_on_shows_only_in_the_digest(run):
    printed = digest_of(run)
    forge(run, lambda records: reply(records, "planner").update(prompt_tokens=1))
    assert mas("replay", run).exit_code == 0
    assert "not the one given" in failure(run, "--digest", printed)


def forge_the_answer(run, *, rows_too):
    old, new = Ran(run).trace["answer"]["blob"], Blobs(run).put(b"revenue\n999\n")

    def edit(records):
        text = json.dumps(records).replace(old, new)
        if rows_too:
            text = text.replace('"460"', '"999"').replace(r"\n460", r"\n999").replace("1. 460", "1. 999")
        records[:] = json.loads(text)
        for call in (record for record in records if record.get("tool")):
            call["key"] = current_key(from_json(call))

    forge(run, edit, "task_2")


def test_a_swapped_result_is_caught_by_what_the_reporter_read(run):
    forge_the_answer(run, rows_too=False)
    assert 'reporter: of the rows that it read, [0][0] is "460"' in failure(run)


def test_a_consistently_forged_result_is_caught_by_the_data(run, tasks):
    assert re.search(r"\d+ queries and look-ups give the same", mas("replay", run, "--data", tasks).stdout)
    forge_the_answer(run, rows_too=True)
    assert mas("replay", run, "--task", "2").exit_code == 0
    assert 'a row[0] is "999", but the data gives "460"' in failure(run, "--task", "2", "--data", tasks)


def test_other_data_is_named(run, tmp_path):
    other = write_task(tmp_path / "other", files={"orders.csv": ORDERS.replace("120", "121")})
    result = mas("replay", run, "--task", "1", "--data", other / "context")
    assert result.exit_code == 1
    assert "orders.csv has changed" in result.stdout
    assert "executor: in the outcome of its RunSql, signature" in result.stdout


def test_other_code_excuses_only_the_fields_that_it_may_not_have_known(run):
    claim_other_code(run)
    trace = run / "task_1/trace.json"
    replace_in(trace, '\n "attachments": [],', "")
    result = mas("replay", run, "--strict")
    assert (result.exit_code, "The code differs" in result.stdout) == (0, True)
    replace_in(trace, '\n "doubts": [],', '"certified": true, "doubts": [],')
    assert "in trace.json, certified is true" in failure(run)
    replace_in(trace, '"certified": true, "doubts": [],', "")
    assert "in trace.json, doubts is nothing" in failure(run)


def finals(records):
    return [message(records, "Final", receiver)["payload"] for receiver in ("user", "reporter")]


def release(records, **fields):
    for final in finals(records):
        final["candidate"].update(fields)


def approve(records):
    for final in finals(records):
        final["decision"]["action"] = "reject"


def usurp(records):
    sent(records, "Final")[1]["agent"] = "executor"


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        *(FORGERIES[name] for name in ("route", "receiver", "dropped-turn", "swapped-turns", "question")),
        *(FORGERIES[name] for name in ("policy", "outsider", "closed-early", "message")),
        (lambda rs: release(rs, code="SELECT 460"), "holds a result that no query gave"),
        (approve, "the decision is to reject, yet the task is approved"),
        (usurp, "its inbox does not call for"),
        (lambda rs: first(rs, tool="LoadCatalog").update(tool="RunPython"), "explorer may not use RunPython"),
    ],
)
def test_a_forger_who_also_claims_other_code_is_caught_without_the_analysts(run, edit, said):
    rewrite(run, None, as_other_code)
    forge(run, lambda records: (as_other_code(records), edit(records)))
    assert re.search(said, failure(run, "--task", "task_1"))


def test_what_other_logic_could_have_written_gets_the_lowest_grade_and_fails_the_digest(run):
    printed = digest_of(run)
    forge(run, lambda rs: [final.update(doubts=["None."]) for final in finals(rs)])
    assert "but the replay gives nothing" in failure(run, "--task", "1")
    claim_other_code(run)
    result = mas("replay", run)
    assert result.exit_code == 0
    assert "Grade: intact, but recorded by other logic." in result.stdout
    assert 'coordinator: sent[0].payload.doubts[0] is "None."' in result.stdout
    assert "Anyone can claim that other code" in result.stdout
    assert "not the one given" in failure(run, "--task", "1", "--digest", printed)
    failure(run, "--task", "1", "--strict")


def test_a_claim_of_other_code_covers_only_the_turns_that_follow_it(run):
    def edit(records):
        for final in finals(records):
            final["doubts"] = ["None."]
        terms = {name: records[0][name] for name in ("effort", "policies", "rules")}
        records.insert(-1, {"kind": "resumed", "code": "0" * 16, **terms})

    rewrite(run, None, lambda own: own.insert(1, own[0] | {"code": "0" * 16}))
    forge(run, edit)
    assert "but the replay gives nothing" in failure(run, "--task", "1")


async def test_a_suspended_task_replays_and_so_does_the_resumed_one(tmp_path):
    asked = asyncio.Event()

    async def hang(prompt):
        asked.set()
        await asyncio.Future()

    work = asyncio.create_task(solve(tmp_path, Scripted(TEAM, result_critic=hang)))
    await asked.wait()
    work.cancel()
    await asyncio.wait([work])
    ran = Ran(tmp_path / "run")
    assert first(ran.records, kind="cancelled")
    suspended = await replay_run(ran.run)
    assert suspended.findings == []
    assert "task_1 is suspended" in suspended.remarks[0]

    await run_team(tmp_path / "tasks", ran.run, Scripted(TEAM), resume=True)
    assert (await replay_run(ran.run)).findings == []
    (stale,) = (await replay_run(ran.run, digest=suspended.digest)).findings
    assert "before the run was resumed" in stale.difference


async def test_a_dead_process_and_the_messages_that_its_verdict_overtook_replay(tmp_path, monkeypatch):
    call = InlineRuntime.call

    async def dying(self, role, *arguments):
        if role == "auditor":
            raise WorkerDied
        return await call(self, role, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(InlineRuntime, "call", dying)
        ran = await solve(tmp_path, Scripted(TEAM, result_critic=[Always(lambda _: asyncio.Future())]))
    assert ran.status == "failed"
    assert None in [message["queue_state"]["inbox_after_turn"] for message in ran.messages("Submission")]
    replay = await replay_run(ran.run)
    assert replay.findings == []
    assert "which a replay cannot repeat" in replay.remarks[0]


async def test_a_crash_in_an_analyst_is_repeated(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mas.agents.verifier.agent.run_checks", lambda *_: 1 / 0)
        ran = await solve(tmp_path, Scripted(TEAM))
        assert (ran.status, (await replay_run(ran.run)).findings) == ("failed", [])
    (finding,) = (await replay_run(ran.run)).findings
    assert finding.agent == "verifier"


@pytest.mark.parametrize(
    "settings",
    [{"effort": "high"}, {"effort": "low", "solo": True}, {"limits": {"calls": 4}}],
    ids=["high", "solo", "no-budget"],
)
async def test_other_teams_and_a_broken_task_replay_and_pass_the_audit(tmp_path, settings):
    write_task(tmp_path / "tasks" / "task_2", question=" ")
    wide = {"notes.csv": ",".join(f"column_{n}" for n in range(300)) + "\n" + ",".join(["\u202e é"] * 300)}
    ran = await solve(
        tmp_path,
        Scripted(TEAM, executor=lambda p: submit(WRONG if p.seed == 1 else RIGHT)),
        files=wide,
        **settings,
    )
    replay = await replay_run(ran.run)
    assert (replay.tasks, replay.findings, replay.other_code) == (["task_1", "task_2"], [], [])
    assert mas("audit", ran.run).exit_code == 0


def test_the_conversation_is_filtered_by_task_analyst_and_type(run):
    def headings(*options):
        return re.findall(r"(?m)^\w{8}  (\w+) → (\w+)  (\w+)", mas("replay", run, *options).stdout)

    everything = headings("--show", "--task", "1")
    assert everything == [(m["sender"], m["receiver"], m["type"]) for m in Ran(run).trace["messages"]]
    assert headings("--task", "1", "--agent", "domain") == [h for h in everything if "domain" in h[:2]]
    assert headings("--type", "replan") == [("coordinator", "planner", "Replan")]
    assert "Routed because the coordinator refused" in mas("replay", run, "--type", "Replan", "--full").stdout
    assert "No message matches. Analysts: auditor" in mas("replay", run, "--agent", "nobody").stderr


def test_a_users_text_cannot_steer_the_terminal(run):
    def edit(records):
        records[:] = json.loads(json.dumps(records).replace("revenue from", r"\u001b]0;x\u0007"))

    forge(run, edit)
    for options in (["--show"], ["--full"]):
        output = mas("replay", run, "--task", "1", *options).output
        assert r"\x1b]0;x\x07" in output
        assert "\x1b" not in output


@pytest.mark.parametrize("command", ["replay", "audit", "export"])
def test_bad_usage_names_its_cause(run, command):
    for arguments, said in (
        ([run.parent], "is not a run"),
        ([run / "task_1"], f"name the run, {run}"),
        ([run, "--task", "9"], "has no task task_9"),
    ):
        result = mas(command, *arguments)
        assert (result.exit_code, said in result.stderr) == (2, True)


async def test_a_table_from_a_document_is_put_back_for_the_data_check_and_for_a_fork(tmp_path):
    files = {"rates.md": "# Rates\n\n| city | rate |\n|---|---|\n| Oslo | 25 |\n| Lund | 12 |\n"}
    lines = {
        "executor": submit("SELECT sum(rate::INT) AS total FROM rates"),
        "document": [Always("Nothing.")],
    }
    ran = await solve(tmp_path, Scripted(TEAM, **lines), "What do the rates add up to?", files, effort="low")
    assert ran.prediction == ["total", "37"]
    before = contents(ran.run)
    replay = await replay_run(ran.run, data=tmp_path / "tasks")
    assert (replay.findings, replay.remarks, contents(ran.run)) == ([], [], before)
    assert mas("audit", ran.run).exit_code == 0

    where = ran.run, "task_1", "Assignment", tmp_path / "tasks", tmp_path / "fork"
    await fork_task(*where, Settings(runtime="inline"), model=Scripted(TEAM, **lines))
    assert Ran(tmp_path / "fork").prediction == ["total", "37"]
