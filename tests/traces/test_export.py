import json
import re

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from mas.traces.otlp import spans_of
from tests.scripted import QUESTION, RIGHT, Ran
from tests.traces.runs import first, forge, mas


def exported(run, *options):
    """The spans, once OpenTelemetry's own schema has accepted the document."""
    document = json.loads(mas("export", run, *options).stdout)
    ParseDict(document, TracesData())
    spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    return [span | {a["key"]: next(iter(a["value"].values())) for a in span["attributes"]} for span in spans]


def test_each_task_is_a_trace_of_turns_that_hold_their_calls(run):
    spans = exported(run)
    by_id = {span["spanId"]: span for span in spans}
    assert len(by_id) == len(spans)
    assert len({span["traceId"] for span in spans}) == 3
    above = {"invoke_agent": "invoke_workflow", "chat": "invoke_agent", "execute_tool": "invoke_agent"}
    for span in spans:
        assert re.fullmatch("[0-9a-f]{32} [0-9a-f]{16}", f"{span['traceId']} {span['spanId']}")
        if span["name"] != "invoke_workflow mas":
            parent = by_id[span["parentSpanId"]]
            assert parent["gen_ai.operation.name"] == above[span["gen_ai.operation.name"]]
            assert int(parent["startTimeUnixNano"]) <= int(span["startTimeUnixNano"])
            assert int(span["endTimeUnixNano"]) <= int(parent["endTimeUnixNano"])
    retry = next(span for span in spans if span.get("mas.message.type") == "Retry")
    assert {by_id[link["spanId"]]["name"] for link in retry["links"]} == {"invoke_agent coordinator"}


def test_tokens_are_counted_once(run):
    spans, usage = exported(run, "--task", "1"), Ran(run).trace["usage"]
    assert sum(span["name"] == "chat scripted" for span in spans) == usage["model_calls"]
    assert sum(int(span.get("gen_ai.usage.input_tokens", 0)) for span in spans) == usage["prompt_tokens"]


def test_content_and_the_text_of_errors_are_left_out_unless_asked_for(run):
    failure = {"failure": {"kind": "query", "message": "No such value as Oslo \ud800"}}
    forge(run, lambda records: first(records, tool="RunSql").update(outcome=failure))
    bare, full = exported(run), exported(run, "--content")
    for text in (QUESTION, RIGHT, "Oslo", "Count paid orders only"):
        assert (text in json.dumps(bare), text in json.dumps(full)) == (False, True)
    assert [(span["error.type"], span["status"]["code"]) for span in bare if "status" in span] == [
        ("query", 2)
    ]
    reply = json.loads(
        next(span for span in full if span["name"] == "chat scripted")["gen_ai.output.messages"]
    )
    assert (reply[0]["role"], reply[0]["finish_reason"]) == ("assistant", "stop")


def test_a_split_export_has_the_same_spans_in_requests_under_the_limit(run):
    lines = mas("export", run, "--split", 1 / 16).stdout.splitlines()
    assert len(lines) > 1
    assert max(map(len, lines)) <= 2**16
    parts = [span for line in lines for span in spans_of(json.loads(line))]
    assert parts == spans_of(json.loads(mas("export", run).stdout))


def test_no_span_claims_what_was_sent_and_a_conversation_is_told_from_another_runs(run):
    spans = exported(run, "--task", "1")
    assert not any("gen_ai.request.temperature" in span for span in spans)
    assert any("mas.asked.temperature" in span for span in spans)
    ids = {(span["mas.task"], span["gen_ai.conversation.id"]) for span in spans}
    assert ids == {("task_1", f"task_1-{spans[0]['traceId'][:12]}")}


def test_a_file_that_cannot_be_written_is_named(run):
    result = mas("export", run, "--out", run / "nowhere" / "x.json")
    assert (result.exit_code, "cannot write" in result.stderr) == (2, True)
