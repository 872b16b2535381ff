"""The traversal agent. It sees one step at a time as opaque JSON, beside the graph and its memory."""

from collections.abc import Callable
from copy import deepcopy

from mas.agents.prompting.sections import Section, compose, one_line
from mas.agents.prompting.structured_reply import Reply
from mas.bus.effect_runner import Model
from mas.errors import MasError
from mas.graph.editing import Editor, Refusal, ToolCall
from mas.graph.inference import absorb
from mas.graph.model import Graph, Move
from mas.graph.model_chat import ModelChat, abridged
from mas.graph.names import START
from mas.graph.naming import Naming
from mas.graph.steps import Step, Trace
from mas.graph.walk import Walk, latest_cause, renamed, working

_ROUNDS = 5
_STEP_TOKENS = 2500
_JOB = f"""\
You build one state machine that explains every trace of an agent system. You read a trace one step at a \
time, and remember nothing but the graph and your memory.

A state says how far the work has come. Name it by meaning, in one word if you can, not by the log's own \
labels or by who acted: in a warehouse it might be Ordered, Paid, Packing, Shipped. Use -ing for an \
activity that can go on over several steps; more of the same activity is a self-loop. Going back to an \
earlier stage is a transition to that earlier state. A transition is a move by a subject, the user or an \
agent. Another subject making the same move is another transition to the same state, never another \
state. States and transitions must hold for every trace: no ids, times or topics of this one. Every \
trace begins in {START}.

For each step, follow a transition out of the current state. If none fits, create one, after creating \
its state if no existing state fits either; follow comes last. Keep a tentative description of \
the system in the memory `system`, and revise it when a step teaches you something.

Your tools run in order, and you hear back only if one fails. Leave empty the fields that a tool does not \
take or should not change.
- create_state(state, description), update_state(state, new_name, description)
- create_transition(state, subject, description, system_prompt, instruction_prompt): from the current \
state
- update_transition(source, state, subject, description, system_prompt, instruction_prompt)
- create_memory(key, value), update_memory(key, value), delete_memory(key)
- follow(state, subject): take that transition. Every step needs exactly one, also after you create it."""


class Actions(Reply):
    thought: str = ""
    """what this step means, in one sentence"""
    calls: tuple[ToolCall, ...]


async def traverse(
    model: Model, seconds: float, graph: Graph, trace: Trace, report: Callable[[Move], None] = lambda _: None
) -> Graph:
    """A copy of `graph` that explains `trace`."""
    graph = deepcopy(graph)
    done: dict[str, Step] = {}
    for step in working(Naming(graph).applied(trace)):
        cause = latest_cause(step, done)
        editor = Editor(graph, cause.state if cause else START)
        move = await _read(ModelChat(model, seconds, "traversal", _JOB, Actions), graph, editor, step)
        for old, new in editor.renamings:
            for earlier in done.values():
                earlier.state = new if earlier.state == old else earlier.state
        transition = graph.transitions[move]
        transition.matches = sorted({*transition.matches, (step.state, step.subject)})
        done[step.id] = renamed(step, move, cause)
        report(move)
    absorb(graph, Walk(trace, list(done.values())), trace.digest())
    graph.mark_shapes()
    return graph


async def _read(talk: ModelChat[Actions], graph: Graph, editor: Editor, step: Step) -> Move:
    shown = abridged(step.record, min(_STEP_TOKENS, talk.room // 3))
    news = compose([*_sections(graph, editor.current), Section("Step", shown)], talk.room * 3 // 4)
    for _ in range(_ROUNDS):
        results = []
        for call in (await talk.say(news)).calls:
            try:
                editor.apply(call)
            except Refusal as refusal:
                results.append(f"{call.tool}: error: {refusal}. Any later calls were not run.")
                break
            results.append(f"{call.tool}: success")
        else:
            if editor.followed:
                return editor.followed
        pending = (
            "Send any calls that are still needed." if editor.followed else "The step has yet to follow."
        )
        news = "\n".join([*results, pending])
    if editor.followed:
        return editor.followed
    raise MasError(f"{step.source}: the model placed this step in none of {_ROUNDS} tries ({one_line(news)})")


def _sections(graph: Graph, current: str) -> list[Section]:
    def lines(*, here: bool) -> str:
        return "\n".join(
            f"- {move.source} → {move.target}, subject {move.subject}"
            + (f": {transition.description}" if transition.description else "")
            + "".join(
                f"\n  {name}: {abridged(text, 150)}"
                for name in ("system_prompt", "instruction_prompt")
                if here and (text := getattr(transition, name))
            )
            for move, transition in graph.transitions.items()
            if (move.source == current) == here
        )

    states = (
        f"- {s.type}: {s.description}" if s.description else f"- {s.type}" for s in graph.states.values()
    )
    return [
        Section(
            "Memory", "\n".join(f"- {key}: {value}" for key, value in graph.memory.items()) or "Empty.", 3
        ),
        Section("States", "\n".join(states), 2),
        Section("Other transitions", lines(here=False), 4),
        Section("Current state", current),
        Section("Transitions out of the current state", lines(here=True) or "None.", 1),
    ]
