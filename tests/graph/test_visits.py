"""The Agents level counts visits, however many messages or spans each takes."""

from pathlib import Path

from mas.graph.inference import infer
from mas.journal.file import Blobs, read_journal
from mas.journal.history import History
from tests.graph.samples import read, span, team_log, write

FAILED = {"status": {"code": "ERROR", "message": "No."}}


def tally_of(agent, content):
    return infer(read(write(Path("trace.json"), content))).evidence["agent", (agent,)]


def test_an_analyst_has_a_visit_for_each_turn_in_which_it_worked(own_run):
    graph, turns, messages = infer(read(own_run)), [], 0
    for file in own_run.glob("*/journal.jsonl"):
        history = History(read_journal(file, Blobs(own_run)))
        for name, turn in history.turns.items():
            if turn.agent == "executor" and (turn.sent or history.effects[name]):
                turns.append(history.effects[name])
                messages += len(turn.sent)
    tally = graph.evidence["agent", ("executor",)]
    assert tally.count == len(turns) < messages
    assert tally.tokens == sum(sum(effect.tokens or ()) for effects in turns for effect in effects)


def test_a_span_and_those_within_it_are_one_visit_and_their_time_counts_once():
    spans = [span("boss", 0, 20)]
    for n, start in enumerate((1, 1, 10)):
        call = span(f"dig/{n}", start + 1, start + 3, f"tools/{n}", "execute_tool")
        spans += [span(f"tools/{n}", start, start + 4, "boss"), call | (FAILED if n == 2 else {})]
    spans[-2] |= FAILED
    tally = tally_of("tools", spans)
    assert (tally.count, tally.failures, tally.microseconds) == (3, 1, 12_000_000)


def test_a_visit_goes_on_after_an_agent_that_it_called_and_its_evidence_is_the_step_that_failed():
    late = span("dig", 5, 6, "boss", "execute_tool") | FAILED
    tally = tally_of("boss", [span("boss", 0, 9), span("aide", 1, 4, "boss"), late])
    assert (tally.count, tally.microseconds, tally.links[0].step) == (1, 9_000_000, "dig")


def test_a_speaker_s_messages_in_a_row_are_one_visit():
    assert tally_of("a", team_log("a", "a", "b", "a")).count == 2
