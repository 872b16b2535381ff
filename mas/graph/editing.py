"""The traversal agent's tools. Each answers only with success or an error."""

from typing import Literal

from mas.agents.prompting.structured_reply import Reply
from mas.graph.model import Graph, Move, State, Transition
from mas.graph.names import IDS, START, TIMES

_LONGEST_NAME = 60
_LONGEST_NOTE = 2000
_NOTES = 30


class ToolCall(Reply):
    tool: Literal[
        "create_state",
        "update_state",
        "create_transition",
        "update_transition",
        "create_memory",
        "update_memory",
        "delete_memory",
        "follow",
    ]
    state: str = ""
    """the state's type; for a transition and for follow, the target's"""
    new_name: str = ""
    """for update_state, to rename it"""
    subject: str = ""
    """for a transition and for follow: `user`, or the agent's name"""
    source: str = ""
    """for update_transition, unless it starts in the current state"""
    description: str = ""
    """for a state or transition: one sentence"""
    system_prompt: str = ""
    """for a transition, only if the step shows one: a template with {named_variables} where it would vary"""
    instruction_prompt: str = ""
    """likewise"""
    key: str = ""
    """for a memory"""
    value: str = ""
    """for a memory"""


class Refusal(Exception):
    """Its text goes to the model."""


class Editor:
    """The graph during one step, which may add one state and one transition."""

    def __init__(self, graph: Graph, current: str) -> None:
        self.current = current
        self.followed: Move | None = None
        self.renamings: list[tuple[str, str]] = []
        self._graph = graph
        self._new_state = ""
        self._new_move: Move | None = None

    def apply(self, call: ToolCall) -> None:
        """Raises Refusal, and then has changed nothing."""
        if call.tool.endswith("_memory"):
            return self._remember(call)
        texts = (call.state, call.new_name, call.description, call.system_prompt, call.instruction_prompt)
        fresh = (*texts, call.subject) if call.tool != "follow" else ()
        if found := next(filter(None, (p.search(text) for p in (IDS, TIMES) for text in fresh)), None):
            raise Refusal(f"{found[0]} belongs to one trace; states and transitions hold no ids or times")
        if call.tool == "create_state":
            return self._create_state(call)
        if call.state not in self._graph.states or call.state == START:
            raise Refusal(f"`state` must be an existing state other than {START}, and {call.state!r} is not")
        if call.tool == "update_state":
            return self._update_state(call)
        return self._transition(call)

    def _free(self, name: str) -> str:
        if not name.strip() or len(name) > _LONGEST_NAME:
            raise Refusal(f"a state's type is a name of 1 to {_LONGEST_NAME} characters")
        if taken := next(
            (known for known in self._graph.states if known.casefold() == name.casefold()), None
        ):
            raise Refusal(f"the state {taken} exists")
        return name

    def _create_state(self, call: ToolCall) -> None:
        name = self._free(call.state)
        if self._new_state or self._new_move or self.followed:
            raise Refusal("a step may add one state, before its transition")
        self._graph.states[name] = State(name, description=call.description)
        self._new_state = name

    def _update_state(self, call: ToolCall) -> None:
        state = self._graph.states[call.state]
        if call.new_name and call.new_name != call.state:
            self._rename(call.state, self._free(call.new_name))
        state.description = call.description or state.description

    def _transition(self, call: ToolCall) -> None:
        source = call.source if call.tool == "update_transition" and call.source else self.current
        wanted = (source, call.state, call.subject)
        move = next((known for known in self._graph.transitions if known[:3] == wanted), Move(*wanted))
        if call.tool == "create_transition":
            self._create_transition(move)
        elif move not in self._graph.transitions:
            raise Refusal(f"there is no transition {move}")
        if call.tool == "follow":
            if self.followed:
                raise Refusal("this step has already followed a transition")
            if self._new_state not in ("", move.target) or self._new_move not in (None, move):
                raise Refusal("what this step has added must be what it follows")
            self.followed = move
            return
        transition = self._graph.transitions[move]
        transition.description = call.description or transition.description
        transition.system_prompt = call.system_prompt or transition.system_prompt
        transition.instruction_prompt = call.instruction_prompt or transition.instruction_prompt

    def _create_transition(self, move: Move) -> None:
        if not move.subject.strip():
            raise Refusal("a transition needs a subject")
        if move in self._graph.transitions:
            raise Refusal(f"the transition {move} exists")
        if self._new_move or self.followed:
            raise Refusal("a step may add one transition, before it follows")
        if self._new_state not in ("", move.target):
            raise Refusal(f"it must lead to the new state, {self._new_state}")
        self._graph.transitions[move] = Transition(*move)
        self._new_move = move

    def _remember(self, call: ToolCall) -> None:
        memory = self._graph.memory
        if not call.key or (call.key in memory) == (call.tool == "create_memory"):
            raise Refusal(f"the memory {call.key!r} {'exists' if call.key in memory else 'does not exist'}")
        if len(call.key + call.value) > _LONGEST_NOTE or (call.key not in memory and len(memory) >= _NOTES):
            raise Refusal(f"there is room for {_NOTES} memories of {_LONGEST_NOTE} characters")
        if call.tool == "delete_memory":
            del memory[call.key]
        else:
            memory[call.key] = call.value

    def _rename(self, old: str, new: str) -> None:
        def name(state: str) -> str:
            return new if state == old else state

        def moved(move: Move) -> Move:
            return move._replace(source=name(move.source), target=name(move.target))

        graph = self._graph
        graph.states[old].type = new
        graph.states = {state.type: state for state in graph.states.values()}
        for transition in graph.transitions.values():
            transition.source, transition.target = name(transition.source), name(transition.target)
            transition.together = [(name(target), by, to) for target, by, to in transition.together]
        graph.transitions = {transition.move: transition for transition in graph.transitions.values()}
        for tally in graph.evidence.values():
            if tally.of in ("state", "transition"):
                tally.key = (*map(name, tally.key[:2]), *tally.key[2:])
        graph.evidence = {(tally.of, tally.key): tally for tally in graph.evidence.values()}
        self.current, self._new_state = name(self.current), name(self._new_state)
        self._new_move = self._new_move and moved(self._new_move)
        self.followed = self.followed and moved(self.followed)
        self.renamings.append((old, new))
