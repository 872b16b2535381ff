"""Names that vary by run are learnt from the traces."""

import json
import os
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mas.graph.conformance import check
from mas.graph.inference import infer
from mas.graph.model import Graph
from mas.graph.patterns import best_match, literal
from mas.graph.steps import Source, Step, Trace, chain
from tests.graph import corpus
from tests.graph.samples import VARYING, mas, read, span, team_log, varying, write

PLACES = {
    "root": ("support_bot_{}", "helper", "think", "dig"),
    "start of the root": ("{}:support", "helper", "think", "dig"),
    "whole root": ("{}", "helper", "think", "dig"),
    "agent": ("support", "helper for {}", "think", "dig"),
    "step": ("support", "helper", "load {} profile", "dig"),
    "several": ("support_bot_{}", "{} helper", "greet ({})", "dig"),
}


def spans(root, agent="helper", step="think", tool="dig", rounds=1):
    made = [span(f"{root}/r", 0, 90, kind="chain"), span(f"{agent}/a", 1, 80, f"{root}/r")]
    for n in range(rounds):
        made.append(span(f"{step}/s{n}", 10 * n + 2, 10 * n + 3, f"{agent}/a", "chain"))
        made.append(span(f"{tool}/t{n}", 10 * n + 4, 10 * n + 5, f"{agent}/a", "execute_tool"))
    return [*made, span("writer", 81, 82, f"{root}/r")]


def traces_of(runs):
    return read(
        write(Path("runs.json"), [s | {"trace_id": f"t{n}"} for n, run in enumerate(runs) for s in run])
    )


def steps_named(*runs):
    def trace(names):
        inner = [span(f"{name}/{n}", n + 1, n + 1.5, "bot", "chain") for n, name in enumerate(names)]
        return [span("bot", 0, 99), *inner]

    return traces_of(map(trace, runs))


def fits(graph, traces):
    return [not verdict.departures for verdict in check(graph, traces).verdicts]


@pytest.mark.parametrize("kind", VARYING)
def test_ten_runs_explain_ten_others_wherever_their_names_vary(kind):
    for place, names in PLACES.items():
        values = enumerate(varying(kind, 20))
        traces = traces_of(spans(*(n.format(value) for n in names), rounds=1 + i % 3) for i, value in values)
        graph = infer(traces[:10])
        assert (len(graph.states), check(graph, traces[10:]).fitness) == (6, 1), (place, graph.names)
        assert infer(reversed(traces[:10])).to_json() == graph.to_json()


def test_foreign_and_damaged_traces_are_still_flagged():
    traces = traces_of(spans(f"support_bot_r{n:03}", rounds=2) for n in range(20))
    graph, random = infer(traces[:10]), Random(0)
    assert graph.names == {"agent": ["support_bot_r{n}"]}
    others = [spans("billing_bot_r011"), spans("support_bot_evil"), spans("support_bot_r011", tool="steal")]
    assert fits(graph, traces_of([*others, spans("support_bot_r999")])) == [False, False, False, True]
    for damage in (corpus.with_foreign_step, corpus.with_swapped_steps):
        assert not any(fits(graph, [damage(trace, random) for trace in traces[10:]]))


def test_numbered_steps_that_recur_in_every_trace_stay_apart():
    graph = infer(steps_named(*[("step_1", "step_2", f"save_r{n}") for n in range(5)]))
    assert set(graph.states) == {"Start", "bot", "bot: step_1", "bot: step_2", "bot: save_r{n}"}
    others = steps_named(
        ("step_1", "step_2", "save_r9"), ("step_2", "step_1", "save_r9"), ("step_1", "save_r9")
    )
    assert fits(graph, others) == [True, False, False]


def test_one_number_of_a_name_can_vary_while_another_tells_steps_apart():
    graph = infer(
        steps_named(*[(f"step_1_{user}_r{n}", f"step_2_{user}_r{n}") for n, user in enumerate("abcde")])
    )
    assert {"bot: step_1_{name}_r{n}", "bot: step_2_{name}_r{n}"} < graph.states.keys()
    assert fits(graph, steps_named(("step_1_z_r77", "step_2_z_r77"), ("step_2_z_r77",))) == [True, False]


def test_numbered_agents_keep_the_steps_below_them_apart():
    def run():
        stages = [span(f"stage_{n}", 3 * n, 3 * n + 2, "boss") for n in (1, 2)]
        chats = [span(f"chat/{n}", 3 * n, 3 * n + 1, f"stage_{n}", "chat") for n in (1, 2)]
        return [span("boss", 0, 9), *stages, *chats]

    assert {"stage_1: chat", "stage_2: chat"} < infer(traces_of([run(), run()])).states.keys()


def test_the_rounds_of_a_loop_are_one_state():
    graph = infer(steps_named(*[[f"round-{n}" for n in range(1, last)] for last in (3, 5, 3, 4)]))
    assert set(graph.states) == {"Start", "bot", "bot: round"}


@pytest.mark.parametrize(
    "runs",
    [
        [spans("desk", f"{topic}_agent") for topic in ("billing", "refund", "tech", "sales") * 3],
        [spans("desk", f"tier{n % 2}") for n in range(8)],
        [spans("desk", f"{topic}_agent", tool=f"open_{topic}") for topic in "abcdef"],
        [spans("desk", tool=f"get_{thing}") for thing in ("time", "rain", "news", "mail", "price", "map")],
        [spans(*(f"{system}{part}" for part in "wxyz")) for system in "abcdef"],
    ],
    ids=["a closed set", "two numbers", "agents with their own tools", "tools", "several systems"],
)
def test_names_that_mean_different_things_are_not_merged(runs):
    assert infer(traces_of(runs)).names == {}


def test_numbers_that_only_make_a_span_s_name_unique_are_dropped():
    def run(*agents):
        calls = [span(f"llm_{n}", 2 * n, 2 * n + 1, agent, "chat") for n, agent in enumerate(agents, 1)]
        return [
            span("boss", 0, 9),
            *calls,
            *(span(a, 2 * n, 2 * n + 1, "boss") for n, a in enumerate(agents, 1)),
        ]

    assert (
        infer(traces_of([run("planner", "analyst"), run("planner", "analyst_1", "analyst_2")] * 2)).names
        == {}
    )


@pytest.mark.skipif(not os.environ.get("MAS_DATASETS"), reason="MAS_DATASETS is not set")
def test_the_traces_of_many_real_systems_share_no_pattern():
    assert infer(read(*Path(os.environ["MAS_DATASETS"], "traces").glob("*/"))).names == {}


@pytest.mark.skipif(not os.environ.get("MAS_DATASETS"), reason="MAS_DATASETS is not set")
@pytest.mark.parametrize("kind", ["counter", "date", "user", "id"])
def test_ten_of_mlflow_s_own_traces_explain_ten_others_when_each_root_is_named_for_its_run(kind):
    files = sorted(Path(os.environ["MAS_DATASETS"], "traces").glob("mlflow*/*.json"))
    for n, value in enumerate(varying(kind, 20)):
        trace = json.loads(files[n % len(files)].read_bytes())
        trace["data"]["spans"][0]["name"] = f"support_bot_{value}"
        write(Path(f"{n}.json"), trace)
    traces = read(Path())
    graph = infer(traces[:10])
    assert (len(graph.states), check(graph, traces[10:]).fitness) == (9, 1)
    assert not any(fits(graph, [corpus.with_foreign_step(trace, Random(0)) for trace in traces[10:]]))


def test_a_word_that_recurs_is_not_taken_into_the_variable_beside_it():
    users = varying("user", 16)
    graph = infer(steps_named(*[[f"do_{('refund', 'order')[n % 2]}_{user}"] for n, user in enumerate(users)]))
    assert graph.names == {"step": ["do_order_{name}", "do_refund_{name}"]}


def test_a_name_in_every_trace_stays_although_it_fits_a_pattern():
    graph = infer(steps_named(*[("load_config", f"load_{user}") for user in varying("user", 8)]))
    assert set(graph.states) == {"Start", "bot", "bot: load_config", "bot: load_{name}"}


def test_ids_vary_in_the_name_of_a_tool_too():
    traces = traces_of(spans("desk", tool=f"fetch_{value}") for value in varying("id", 20))
    assert all(fits(infer(traces[:10]), traces[10:]))


def test_a_chat_may_be_opened_by_any_user_but_joined_by_no_stranger():
    logs = [team_log(user, "bot", user, "bot") for user in varying("user", 9)]
    traces = read(write(Path("chats.json"), [*logs, team_log("zed", "bot", "spy", "bot")]))
    assert fits(infer(traces[:8]), traces[8:]) == [True, False]


def test_the_command_says_which_names_it_took_to_vary():
    traces_of(spans(f"bot_r{n}") for n in range(3))
    assert (
        mas("graph", "infer", "runs.json", "--out", "g.json").stderr == "Names that vary by run: bot_r{n}\n"
    )


def test_the_patterns_are_saved_and_an_extension_keeps_what_the_graph_knew():
    traces = traces_of(spans(f"bot_r{n}") for n in range(8))
    infer(traces[:1]).save(Path("g.json"))
    infer(traces[1:5], Graph.load(Path("g.json"))).save(Path("g.json"))
    graph = infer(traces[5:6], Graph.load(Path("g.json")))
    assert [graph.evidence["state", (name,)].count for name in ("bot_r0", "bot_r{n}")] == [1, 5]
    assert all(fits(graph, traces))


_WORDS = st.sampled_from(["a", "bot", "_", " ", "1", "27", "{n}", "{", "}", ": ", "é", "\n", "Start"])


@settings(max_examples=40)
@given(st.lists(st.lists(st.lists(_WORDS, min_size=1, max_size=4).map("".join), min_size=1), max_size=12))
def test_a_graph_explains_the_traces_that_it_came_from(runs):
    def trace(names):
        steps = [
            Step(id=str(n), state=f"x: {name}", subject="x", name=name, source=Source(""))
            for n, name in enumerate(names)
        ]
        return Trace("t", "mapped", "", chain(steps))

    traces = list(map(trace, runs))
    assert check(infer(traces), traces).fitness == 1
    assert all(best_match([literal(name)], name) for names in runs for name in names)
