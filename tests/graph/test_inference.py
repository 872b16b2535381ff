import json
from copy import deepcopy
from graphlib import TopologicalSorter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mas.graph.conformance import check
from mas.graph.inference import infer
from mas.graph.model import Graph, Move, Transition
from mas.graph.names import normalised
from mas.graph.templates import fits, generalised
from tests.graph import corpus
from tests.graph.samples import ORCHESTRATED, edges, mas, read, span, team_log, write


@pytest.fixture(scope="module")
def traces(own_run):
    return read(own_run)


@pytest.fixture(scope="module")
def graph(traces):
    return infer(traces)


def test_half_of_the_runs_explain_nearly_all_moves_of_the_rest(traces):
    graph = infer(traces[::2])
    assert {"Retry", "Replan"} <= graph.states.keys()
    assert len(graph.states) <= 40
    assert check(graph, traces[1::2]).fitness > 0.98  # from six runs; benchmarks/graph.py takes sixty


@pytest.mark.parametrize("damage", corpus.DAMAGE.values())
def test_damaged_traces_are_flagged(graph, traces, damage):
    random = Random(0)
    verdicts = check(graph, [damage(trace, random) for trace in traces * 10]).verdicts
    assert sum(bool(verdict.departures) for verdict in verdicts) >= 0.95 * len(verdicts)


def test_parallel_steps_in_another_order_are_legal(graph, traces):
    others = [corpus.reordered(trace, Random(0)) for trace in traces]
    assert [step.id for step in others[0].steps] != [step.id for step in traces[0].steps]
    assert check(graph, others).fitness == 1


def test_a_message_before_its_cause_or_without_it_is_the_first_unexplained_step(graph, own_run, tmp_path):
    folded = json.loads((own_run / "task_1/trace.json").read_bytes())
    a, b, c, *rest = folded["messages"]
    for messages, number, reason in (([a, c, b], 2, "before its cause"), ([a, c], 1, "nothing follows")):
        file = write(tmp_path / "trace.json", folded | {"messages": messages + rest})
        first = check(graph, read(file)).verdicts[0].departures[0]
        assert first.number == number
        assert reason in first.reason


def test_a_graph_that_accepts_everything_has_low_precision(graph, traces):
    lax = deepcopy(graph)
    moves = {Move(source, *move[1:]) for source in graph.states for move in graph.transitions}
    lax.transitions = {move: Transition(*move) for move in moves}
    tight, loose = check(graph, traces), check(lax, traces)
    assert tight.fitness == loose.fitness == 1
    assert loose.precision < 0.1 < 0.9 < tight.precision


def test_the_order_of_the_traces_has_no_bearing(graph, traces):
    assert infer(reversed(traces)).to_json() == graph.to_json()


def test_extending_a_saved_graph_gives_the_structure_and_counts_of_one_pass(graph, traces, tmp_path):
    infer(traces[:5]).save(tmp_path / "g.json")
    extended = infer(traces[5:], Graph.load(tmp_path / "g.json"))
    assert (extended.states, extended.evidence) == (graph.states, graph.evidence)
    assert {m: (t.shape, t.together) for m, t in extended.transitions.items()} == {
        m: (t.shape, t.together) for m, t in graph.transitions.items()
    }


def test_without_its_loops_and_returns_the_graph_is_a_dag(graph):
    sorter = TopologicalSorter()
    for move, transition in graph.transitions.items():
        if transition.shape == "forward":
            sorter.add(move.target, move.source)
    assert set(sorter.static_order()) == graph.states.keys()
    assert {t.shape for t in graph.transitions.values() if t.source in ("Retry", "Replan")} == {"return"}


def test_states_and_transitions_hold_nothing_of_a_single_trace(graph, traces):
    for inferred in (graph, infer(traces[:1])):
        text = json.dumps([inferred.to_json()[key] for key in ("states", "transitions")])
        assert not [step.id for step in traces[0].steps if step.id in text]
        assert "task_1" not in text
        assert "case 1" not in text
    assert any("in case {" in transition.instruction_prompt for transition in graph.transitions.values())


def test_a_message_that_the_router_forbids_fails_the_check_even_if_the_graph_knows_it(own_run, tmp_path):
    folded = json.loads((own_run / "task_1/trace.json").read_bytes())
    folded["messages"][1]["sender"] = "executor"
    mas("graph", "infer", write(tmp_path / "trace.json", folded), "--out", "g.json")
    result = mas("graph", "check", "g.json", "trace.json", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["fitness"]) == (1, 1)
    assert report["router"]["forbidden"] == ["Explore from executor to explorer"]


def test_parallel_branches_get_no_edge_between_them(tmp_path):
    spans = [
        span("boss", 0, 20),
        *(
            span("left", 1, 9, "boss"),
            span("chat/1", 2, 3, "left", "chat"),
            span("dig", 6, 7, "left", "execute_tool"),
        ),
        *(span("right", 2, 8, "boss"), span("chat/2", 4, 5, "right", "chat")),
        span("writer", 10, 11, "boss"),
    ]
    assert edges(infer(read(write(tmp_path / "s.json", spans)))) == {
        *(("Start", "boss"), ("boss", "left"), ("left", "left: chat"), ("left: chat", "left: dig")),
        *(("boss", "right"), ("right", "right: chat"), ("left: dig", "writer"), ("right: chat", "writer")),
    }


def test_agents_that_overlap_without_a_span_of_their_own_stay_apart(tmp_path):
    lanes = {"a1": (1, 3), "b1": (2, 4), "a2": (5, 7), "b2": (6, 8)}
    spans = [span(n, *at, "boss", "execute_tool", **{"gen_ai.agent.name": n[0]}) for n, at in lanes.items()]
    found = edges(infer(read(write(tmp_path / "s.json", [span("boss", 0, 9), *spans]))))
    assert {edge for edge in found if ":" in edge[0]} == {("a: a1", "a: a2"), ("b: b1", "b: b2")}


def test_tools_that_one_reply_asked_for_may_run_in_either_order(tmp_path):
    def trace(first, second):
        reply = {"gen_ai.output.messages": json.dumps([{"type": "tool_call", "name": n} for n in "xy"])}
        tools = [span(first, 3, 4, "a", "execute_tool"), span(second, 5, 6, "a", "execute_tool")]
        return read(
            write(tmp_path / "s.json", [span("a", 0, 9), span("chat", 1, 2, "a", "chat", **reply), *tools])
        )

    assert check(infer(trace("x", "y")), trace("y", "x")).fitness == 1


def test_another_subject_making_the_same_move_is_a_transition_and_no_state():
    graph = infer(read(ORCHESTRATED[0]))
    states, moves = set(graph.states), set(graph.transitions)
    infer(read(ORCHESTRATED[2]), graph)
    assert graph.states.keys() == states
    assert graph.transitions.keys() - moves == {Move("user_input", "proposal", "strategist")}
    assert graph.transitions["tool_activity", "tool_activity", "scout", ""].shape == "loop"


@pytest.mark.parametrize(
    ("name", "general"),
    [
        ("agent.171105b7-59dd-49c0-9677-0b95395aa46a", "agent"),
        ("agent.react.update-14", "agent.react.update"),
        ("running 3 tools", "running tools"),
        ("job 2026-01-02T03:04:05Z (2)", "job"),
        ("s3_upload", "s3_upload"),
    ],
)
def test_names_lose_what_belongs_to_one_run(name, general):
    assert normalised(name) == general


def test_variables_are_named_after_their_labels():
    prompts = [
        f"You help {{us}}.\nCity: {city}\nQuestion: {q}" for city, q in (("Oslo", "Rain?"), ("Rome", "Sun!"))
    ]
    assert generalised("", prompts) == "You help {{us}}.\nCity: {city}\nQuestion: {question}"


@given(
    st.lists(
        st.lists(st.sampled_from(["a", "word ", "Key: ", "\n", "{x}", "}", "\0", "deadbeef01 "]))
        .map("".join)
        .filter(bool),
        min_size=2,
    )
)
def test_a_template_fits_every_prompt_that_it_came_from(prompts):
    template = generalised(generalised("", prompts[:1]), prompts[1:])
    assert all(fits(template, prompt) for prompt in prompts)


def test_check_exits_by_its_thresholds_and_names_the_step(tmp_path):
    mas("graph", "infer", write(tmp_path / "known.json", team_log("a", "b", "a", "c")), "--out", "g.json")
    write(tmp_path / "new.json", team_log("a", "\x1b[2Jspy", "c"))
    assert mas("graph", "check", "g.json", "known.json").exit_code == 0
    result = mas("graph", "check", "g.json", "new.json")
    assert result.exit_code == 1
    assert "step 2, \\x1b[2Jspy: no state" in result.stdout
    assert "new.json#/history/1" in result.stdout
    assert mas("graph", "check", "g.json", "new.json", "--min-fitness", 0.5).exit_code == 0
    assert (
        mas("graph", "check", "g.json", "new.json", "--min-fitness", 0.5, "--min-precision", 1).exit_code == 1
    )


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"format": 3}, "upgrade mas"),
        (team_log("a"), "is not a graph"),
        ("{", "is not a graph"),
        (
            {
                "format": 1,
                "states": [],
                "memory": {},
                "transitions": [{"source": "Start", "target": "X", "subject": "a"}],
            },
            "X, which is not a state",
        ),
    ],
)
def test_a_file_that_is_no_graph_is_refused(tmp_path, stored, cause):
    result = mas("graph", "check", write(tmp_path / "g.json", stored), ORCHESTRATED[0])
    assert result.exit_code == 2
    assert cause in result.stderr


def test_neither_an_input_nor_an_earlier_graph_is_lost(tmp_path):
    log, old = write(tmp_path / "log.json", team_log("a")), write(tmp_path / "g.json", "old")
    assert mas("graph", "infer", log, "--out", log).exit_code == 2
    assert mas("graph", "infer", log, write(tmp_path / "bad.json", "{"), "--out", old).exit_code == 1
    assert (json.loads(log.read_text()), old.read_text()) == (team_log("a"), "old")
