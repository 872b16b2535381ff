import json
import shutil
from collections import Counter
from functools import reduce
from pathlib import Path

import pytest

from mas.errors import DataError, JournalError
from mas.graph.conformance import check
from mas.graph.formats.fields import nanoseconds
from mas.graph.inference import infer
from mas.graph.names import normalised
from tests.graph.samples import EPOCH, ORCHESTRATED, mas, read, span, write


def record_at(source):
    with Path(source.file).open() as file:
        value = json.loads(file.readlines()[source.line - 1] if source.line else file.read())
    keys = source.pointer.split("/")[1:]
    return reduce(lambda held, key: held[int(key) if isinstance(held, list) else key], keys, value)


def test_every_sample_imports_with_the_expected_counts_and_fits_its_own_graph(datasets):
    folder = datasets / "traces"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        traces = read(folder / name)
        steps = [step for trace in traces for step in trace.steps]
        ids = {step.id for step in steps}
        asked = [tool for step in steps if step.kind == "message" for tool in step.tools]
        found = {
            "format": traces[0].format + expected["format"][6:] * (traces[0].format == "mlflow"),
            "traces": len(traces),
            "spans": len(steps),
            "messages": len(steps),
            "roots": sum(step.parent is None for step in steps),
            "orphans": sum(step.parent not in (*ids, None) for step in steps),
            "names": sorted({step.name for step in steps}),
            "names_without_counter": sorted({normalised(step.name) for step in steps}),
            "kinds": Counter(step.type or "none" for step in steps),
            "actors": sorted({step.subject for step in steps}),
            "tool_calls": len(asked),
            "tool_names": sorted({tool for step in steps if step.kind == "tool" for tool in step.tools}),
            "errors": sum(bool(step.error) for step in steps),
        }
        shared = found.keys() & expected.keys()
        assert {key: found[key] for key in shared} == {key: expected[key] for key in shared}, name
        for trace in traces:
            times = [step.start for step in trace.steps if step.start]
            assert times == sorted(times), name
        assert all(record_at(s.source).get("name", s.name) in (s.name, None) for s in steps[:20]), name
        assert check(infer(traces), traces).fitness == 1, name


def test_both_mlflow_schemas_and_both_langfuse_downloads_give_the_same_graph(datasets):
    for pair in (("mlflow2", "mlflow3"), ("langfuse/ui-langgraph.json", "langfuse/ui-old-langgraph.json")):
        one, other = (infer(read(datasets / "traces" / name)) for name in pair)
        assert one.transitions.keys() == other.transitions.keys()


def test_a_merged_orchestrator_export_is_sorted_by_time_and_points_back_to_the_file():
    (trace,) = read(ORCHESTRATED[0])
    assert trace.format == "merged-orchestrator"
    assert [step.subject for step in trace.steps] == ["user", "architect", "user", *["scout"] * 3, "scribe"]
    assert [step.source.pointer for step in trace.steps] != sorted(s.source.pointer for s in trace.steps)
    assert all(record_at(step.source)["content"] == step.data for step in trace.steps)


def test_magentic_one_roles_give_the_actor_and_the_act(tmp_path):
    roles = ["human", "Orchestrator (thought)", "Orchestrator (-> WebSurfer)", "WebSurfer", "Assistant"]
    log = {"history": [{"role": role, "content": "…"} for role in roles], "ground_truth": "SECRET"}
    (trace,) = read(write(tmp_path / "1.json", log))
    assert trace.format == "autogen"
    assert [s.subject for s in trace.steps] == [
        "human",
        "Orchestrator",
        "Orchestrator",
        "WebSurfer",
        "Assistant",
    ]
    assert [s.state for s in trace.steps][1:3] == ["Orchestrator: thought", "Orchestrator → WebSurfer"]
    assert "SECRET" not in repr(trace)


def test_captain_agent_logs_are_by_name_with_each_agents_own_prompt(tmp_path):
    history = [
        {"role": "user", "name": name, "content": "…"} for name in ("Math_Expert", "Computer_terminal")
    ]
    (trace,) = read(
        write(tmp_path / "1.json", {"history": history, "system_prompt": {"Math_Expert": "Add."}})
    )
    assert [(s.subject, s.system_prompt) for s in trace.steps] == [
        ("Math_Expert", "Add."),
        ("Computer_terminal", ""),
    ]


def test_a_tool_result_answers_the_latest_open_call_and_parallel_results_join(tmp_path):
    def asks(**calls):
        return {
            "role": "assistant",
            "tool_calls": [{"id": i, "function": {"name": n}} for i, n in calls.items()],
        }

    def answers(call):
        return {"role": "tool", "tool_call_id": call, "content": "ok"}

    chat = [asks(a="ls"), answers("a"), asks(a="cat", b="wc"), answers("b"), answers("a"), asks()]
    steps = read(write(tmp_path / "chat.json", chat))[0].steps
    assert [step.tools for step in steps if step.kind == "tool"] == [["ls"], ["wc"], ["cat"]]
    assert [step.after for step in steps[3:]] == [["2"], ["2"], ["3", "4"]]


def test_each_line_may_be_a_chat_of_its_own(tmp_path):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    for line in (chat, {"messages": chat}):
        traces = read(write(tmp_path / "chats.jsonl", f"{json.dumps(line)}\n" * 2))
        assert [(t.id, len(t.steps), t.steps[1].source.line) for t in traces] == [
            ("chats-1", 2, 1),
            ("chats-2", 2, 2),
        ]


def test_jaeger_tempo_and_console_spans_are_read(tmp_path):
    tags = [{"key": "gen_ai.operation.name", "value": "execute_tool"}]
    child = {
        "spanID": "b",
        "operationName": "add",
        "tags": tags,
        "references": [{"refType": "CHILD_OF", "spanID": "a"}],
    }
    jaeger = [
        child | {"startTime": EPOCH * 10**6 + 1},
        {"spanID": "a", "operationName": "main", "startTime": EPOCH * 10**6},
    ]
    typed = [{"key": "gen_ai.operation.name", "value": {"stringValue": "execute_tool"}}]
    tempo = [
        {"spanId": "a", "name": "main"},
        {"spanId": "b", "parentSpanId": "a", "name": "add", "attributes": typed},
    ]
    console = [
        {"name": "main", "context": {"span_id": "0xa"}, "attributes": {}},
        {
            "name": "add",
            "context": {"span_id": "0xb"},
            "parent_id": "0xa",
            "attributes": {tags[0]["key"]: "execute_tool"},
        },
    ]
    for document in (
        {"data": [{"spans": jaeger}]},
        {"batches": [{"instrumentationLibrarySpans": [{"spans": tempo}]}]},
        console,
    ):
        (trace,) = read(write(tmp_path / "spans.json", document))
        assert [(step.state, step.tools) for step in trace.steps] == [("main", []), ("main: add", ["add"])]


def test_tokens_that_an_outer_span_repeats_count_once(tmp_path):
    usage = {"gen_ai.usage.input_tokens": 7}
    spans = [span("outer", 0, 3, kind="call_llm", **usage), span("inner", 1, 2, "outer", "chat", **usage)]
    assert [step.tokens for step in read(write(tmp_path / "s.json", spans))[0].steps] == [0, 7]


@pytest.mark.parametrize(
    "time",
    [
        EPOCH,
        EPOCH * 10**3,
        EPOCH * 10**6,
        str(EPOCH * 10**9),
        "2026-05-28 20:26:40",
        "2026-05-28T22:26:40+02:00",
    ],
)
def test_every_spelling_of_a_time_gives_the_same_moment(time):
    assert nanoseconds(time) == EPOCH * 10**9


def test_a_journal_has_a_step_for_each_message_and_accounts_for_every_token(own_run):
    folded = json.loads((own_run / "task_1/trace.json").read_bytes())
    (trace,) = read(own_run / "task_1")
    assert [step.id for step in trace.steps] == [message["id"] for message in folded["messages"]]
    assert (
        sum(s.tokens for s in trace.steps)
        == folded["usage"]["prompt_tokens"] + folded["usage"]["completion_tokens"]
    )
    assert all(record_at(step.source)["id"] == step.id for step in trace.steps)
    assert check(infer([trace]), read(own_run / "task_1/trace.json")).fitness == 1


def test_a_torn_or_edited_journal_is_refused(own_run, tmp_path):
    task = shutil.copytree(own_run, tmp_path / "run") / "task_1"
    content = (task / "journal.jsonl").read_bytes()
    (task / "journal.jsonl").write_bytes(content[:-20])
    with pytest.raises(DataError, match="cut short"):
        read(task)
    (task / "journal.jsonl").write_bytes(content.replace(b'"sender":"planner"', b'"sender":"schema"'))
    with pytest.raises(JournalError, match="hash chain"):
        read(task)


def test_the_console_exporters_indented_spans_are_read_with_their_lines(tmp_path):
    printed = "".join(json.dumps(each, indent=4) + "\n" for each in (span("a", 0, 1), span("b", 2, 3)))
    (trace,) = read(write(tmp_path / "console.json", printed))
    assert [(step.name, step.source.line) for step in trace.steps] == [("a", 1), ("b", 12)]
    with pytest.raises(DataError, match="cut short"):
        read(write(tmp_path / "console.json", printed[:-20]))


@pytest.mark.parametrize("wrapper", ["result", "trace"])
def test_otlp_is_found_inside_the_reply_of_jaeger_or_tempo(tmp_path, wrapper):
    otlp = {"resourceSpans": [{"scopeSpans": [{"spans": [span("a", 0, 1)]}]}]}
    (trace,) = read(write(tmp_path / "reply.json", {wrapper: otlp, "metrics": {}}))
    assert (trace.format, record_at(trace.steps[0].source)["name"]) == ("otlp", "a")


@pytest.mark.parametrize("cost", [{"total_cost": 0.75}, {"input_cost": 0.25, "output_cost": 0.5}])
def test_an_mlflow_span_has_its_cost(tmp_path, cost):
    attributes = {"mlflow.spanType": '"LLM"', "mlflow.llm.cost": json.dumps(cost)}
    (trace,) = read(write(tmp_path / "mlflow.json", [span("a", 0, 1, **attributes)]))
    assert trace.steps[0].cost == 0.75


def test_exported_steps_read_back_the_same(tmp_path):
    exported = mas("graph", "steps", ORCHESTRATED[0], "--json").stdout
    assert mas("graph", "steps", write(tmp_path / "steps.json", exported), "--json").stdout == exported


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ORCHESTRATED[0].read_text()[:700], "is cut short"),
        ('{"role": "user", "content": "a"}\n{"role": "us', "cut short: its JSON ends unfinished in line 2"),
        ("name,city\nAda,Oslo\n", "neither JSON nor JSON Lines"),
        (" \n", "is empty"),
        ("[" * 100_000, "nested too deeply"),
        ([], "no known format"),
        (42, "no known format"),
        ({"name": "app", "dependencies": {"left-pad": "1"}}, "no known format"),
        (
            [{"id": n, "date": "2026-01-02", "type": "book", "city": "ab"[n % 2]} for n in range(5)],
            "no known format",
        ),
        ({"data": [{"id": "t", "observations": ["a", "b"]}]}, "without their observations"),
        ({"data": {"orchestrator_traces": {"messages": []}}}, "selects no record"),
        ([{"parentObservationId": None, "name": "a"}], "a record lacks 'id'"),
        ([span("a", 0, 1, "b"), span("b", 0, 1, "a")], "cycle"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_truncated_or_irrelevant_file_gets_a_clear_message(tmp_path, content, cause):
    result = mas("graph", "steps", write(tmp_path / "odd.json", content))
    assert (result.exit_code, result.stdout) == (1, "")
    assert "odd.json" in result.stderr
    assert cause in result.stderr
