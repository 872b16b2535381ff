"""A model explores a file with jq, and proposes a mapping."""

from typing import Any, Literal

from mas.agents.prompting.structured_reply import Reply
from mas.bus.effect_runner import Model
from mas.errors import DataError, QueryError
from mas.graph.mapping.mapping import FIELDS, Locate, Mapping
from mas.graph.mapping.runner import Jq
from mas.graph.model_chat import ModelChat, abridged

_ROUNDS = 12
_JOB = """\
A JSON file may hold traces of an agent system, in a layout that nobody has described. Find its steps: \
one record for each message, span or action. Look around with jq as needed, then propose a mapping. It \
is tried on every record, and you are told if it fails. It will be reused on other files of this layout, \
so it must not name any value of this one.
`records` is a jq path expression that selects each record, such as `.sessions[].events[]`.
`step` is a jq expression from one record to an object. `$path` is the record's path. The object needs \
`subject` or `type`, and may have:
""" + "\n".join(f"  {name}: {meaning}" for name, meaning in FIELDS.items())


class Exploration(Reply):
    thought: str = ""
    """one sentence"""
    action: Literal["jq", "propose", "give_up"]
    """give_up if the file holds no trace, and say why in `thought`"""
    expression: str = ""
    """for jq, what to run on the whole file"""
    records: str = ""
    """for propose"""
    step: str = ""
    """for propose"""


async def explore(model: Model, seconds: float, document: Any, locate: Locate, jq: Jq) -> Mapping:
    """A mapping that has passed on every record. Raises DataError."""
    talk = ModelChat(model, seconds, "mapping", _JOB, Exploration)
    share = min(1500, talk.room // 4)
    news = f"The file, abridged:\n{abridged(document, share)}"
    problem = "it proposed none"
    for _ in range(_ROUNDS):
        reply = await talk.say(news)
        try:
            match reply.action:
                case "jq":
                    news = f"Its outputs, as a list:\n{abridged(jq.run(reply.expression, document), share)}"
                case "propose":
                    mapping = Mapping(records=reply.records, step=reply.step)
                    mapping.read(document, locate, jq)
                    return mapping
                case "give_up":
                    raise DataError(f"{locate([]).file}: the model finds no trace in it. {reply.thought}")
        except QueryError as error:
            problem = str(error)
            news = f"Error: {problem}"
    raise DataError(f"{locate([]).file}: the model found no mapping in {_ROUNDS} tries ({problem})")
