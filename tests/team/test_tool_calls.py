import json

import pytest

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import Section
from mas.agents.prompting.structured_reply import Reply, insist
from mas.agents.prompting.tool_calls import Tool, choose, tool_result
from mas.tools.effects import ToolFailure, failed, succeeded
from mas.tools.model import Chat, Completion, ModelTraits, ToolCall


class Sql(Tool):
    """Run a query."""

    action = "sql"
    code: str
    """One SELECT."""
    rows: int = 10


class Stop(Tool):
    """Give up."""

    action = "stop"


class Answer(Reply):
    code: str


def said(text="", *calls, **fields):
    calls = tuple(ToolCall(id=id, name=name, arguments=arguments) for id, name, arguments in calls)
    return Completion(text=text, calls=calls, prompt_tokens=1, completion_tokens=1, **fields)


def drive(asking, shape, *replies, native=False, **options):
    """What `asking` returns when the model gives these replies, and the prompts that it sent."""
    traits = ModelTraits(name="m", window=32768, tools=native)
    policy = Policy(id="executor", role="executor", effort="standard", team=(), model=traits)
    job = asking(Turn(None, None), policy, "Solve.", [Section("Question", "How many?")], shape, **options)
    prompts, outcomes, replies = [], None, iter(replies)
    try:
        while True:
            (effect,) = job.send(outcomes)
            prompts.append(effect.prompt)
            reply = next(replies)
            outcomes = [succeeded(effect, reply) if isinstance(reply, Completion) else reply]
    except StopIteration as stop:
        return stop.value, prompts


TWO = [{"action": "sql", "code": "SELECT 1", "rows": "3"}, {"action": "stop"}]


@pytest.mark.parametrize(
    ("native", "reply"),
    [
        (True, said("Look.", ("", "sql", '{"code": "SELECT 1", "rows": "3"}'), ("", "stop", ""))),
        (True, said(json.dumps({"thought": "Look.", "calls": TWO}))),
        (False, said(json.dumps({"thought": "Look.", "calls": TWO}))),
    ],
)
def test_either_form_gives_the_same_typed_calls_and_the_same_history(native, reply):
    choice, (prompt,) = drive(choose, [Sql, Stop], reply, native=native)
    assert list(choice.calls.values()) == [Sql(code="SELECT 1", rows=3), Stop()]
    assert [(call.id, call.arguments) for call in choice.message.calls] == list(
        zip(choice.calls, ['{"code":"SELECT 1","rows":3}', "{}"], strict=True)
    )
    assert choice.message.content == "Look."
    assert bool(prompt.tools) == native
    assert ("- sql: Run a query.\n  - code (string): One SELECT." in prompt.messages[1].content) != native


@pytest.mark.parametrize(
    "text",
    [
        '{"action": "sql", "code": "SELECT 1"}',
        '<tool_call>{"name": "sql", "arguments": {"code": "SELECT 1"}}</tool_call>',
    ],
)
def test_a_lone_call_in_the_text_is_understood(text):
    choice, _ = drive(choose, [Sql, Stop], said(text))
    assert list(choice.calls.values()) == [Sql(code="SELECT 1")]


def test_history_is_plain_text_without_native_calls_and_no_call_goes_unanswered():
    choice, _ = drive(choose, [Sql, Stop], said(json.dumps({"calls": TWO})))
    first, second = choice.calls
    history = [choice.message, tool_result(first, "1 row"), Chat(role="user", content="Go on.")]
    stop = said('{"action": "stop"}')
    _, (native,) = drive(choose, [Sql, Stop], stop, history=history, native=True)
    assert [(chat.call_id, chat.content) for chat in native.messages[3:]] == [
        (first, "1 row"),
        (second, "Not run."),
        ("", "Go on."),
    ]
    _, (plain,) = drive(choose, [Sql, Stop], stop, history=history)
    assert [chat.role for chat in plain.messages] == ["system", "user", "assistant", "user"]
    assert json.loads(plain.messages[2].content)["calls"][1] == {"action": "stop"}
    assert plain.messages[3].content == "1 row\n\nNot run.\n\nGo on."


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (said("", ("a", "sql", '{"code": "SELECT 1"}'), ("b", "sql", "{}")), "code: Field required"),
        (said("", ("a", "shell", "{}")), "no action 'shell'"),
        (said("", ("a", "sql", '{"code": ')), "not valid JSON"),
        (said("", ("a", "sql", '{"code": "SELECT 1"}'), cut_off=True), "cut off"),
        (said('{"calls": []}'), "one or more"),
    ],
)
def test_no_call_of_a_faulty_reply_is_returned_and_the_model_is_told_why(bad, problem):
    choice, prompts = drive(choose, [Sql, Stop], bad, said("", ("c", "stop", "{}")), native=True)
    assert choice.calls == {"c": Stop()}
    assert problem in prompts[1].messages[-1].content


@pytest.mark.parametrize(
    "text",
    [
        'Draft: {"code": "draft"} No, wait. {"code": "final"}',
        '{"code": "dra" ft"}\n```json\n{"code": "final"}\n```',
        '{"code": "final"} It gives rows such as {"total": 4}, or {"total": ...}.',
        'Rows look like {total: 4}. {"code": "final"} Or {total: 5}.',
    ],
)
def test_of_a_draft_and_a_final_object_the_final_one_is_taken(text):
    assert drive(insist, Answer, said(text))[0].code == "final"


@pytest.mark.parametrize(
    "reply",
    [
        said('{"code": "draft"} No, wait: the right one would be', cut_off=True),
        said('{"code": "draft"} No, wait. {"code": "fin'),
        said('{"code": "draft"} No, wait. {"code": ["final"]}'),
        said('{"code": "draft"} No, wait. {code: "final"}'),
        said("""{"code": "draft"} No, wait. {'code': 'final'}"""),
        said('{"code": "draft"} No, wait. { // mended\n "code": "final"}'),
        said('{"code": "draft"} No, wait. { /* mended */ "code": "final"}'),
    ],
)
def test_a_draft_is_not_used_when_what_follows_it_is_cut_off_or_invalid(reply):
    with pytest.raises(ToolFailure, match="no usable reply"):
        drive(insist, Answer, reply, repairs=0)


def test_when_the_server_names_a_smaller_window_the_history_and_reply_are_cut_to_it():
    call = ToolCall(id="a", name="sql", arguments='{"code": "SELECT 1"}')
    step = [Chat(role="assistant", content="", calls=(call,)), tool_result("a", "row " * 300)]
    overflow, stop = failed("overflow", "too long", window=4096), said('{"action": "stop"}')
    _, (first, second) = drive(choose, [Sql, Stop], overflow, stop, history=step * 20, native=True)
    assert first.size > 4096 >= second.size + second.max_tokens
    assert [chat.role for chat in second.messages[2:]] == ["assistant", "tool"] * 3
