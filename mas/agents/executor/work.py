"""What the executor remembers of one attempt."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from mas.agents.prompting.tool_calls import tool_result
from mas.messages.base import Cells, Value
from mas.messages.data import Probe, SavedTable
from mas.tools.model import Chat, ToolCall


class Code(Value):
    language: Literal["sql", "python"]
    text: str
    unmended: bool = False

    @property
    def key(self) -> str:
        """The same for code that differs only in spacing."""
        return " ".join(self.text.rstrip("; \n").split())


class Work(BaseModel):
    model_config = ConfigDict(defer_build=True)

    left: int
    """Replies that the model may still give."""
    taken: int = 0
    chat: Cells[list[Chat]] = []
    pending: list[ToolCall] = []
    """The calls of the latest reply that have no result yet."""
    probes: list[Probe] = []
    saved: list[SavedTable] = []
    last: Code | None = None
    """The latest code that gave a table."""
    error: Cells[str] = ""
    """Of the latest code, if it failed."""
    same_error: bool = False
    """The code before it failed with that error too."""
    sent: list[str] = []
    """The keys of the calls so far."""
    failed: list[str] = []
    """The ids of the calls that were refused."""
    mended: list[str] = []
    """The keys of code whose repairs the model has seen."""
    held: list[str] = []
    """The keys of code whose submission was held back once."""
    defects: list[str] = []
    """Those in the data for which a result was sent back."""
    repeats: int = 0
    """How many replies in a row have held nothing new."""

    @property
    def is_looping(self) -> bool:
        """A query that fails gets one more try than one that ran, whose result can be released."""
        return self.repeats >= (3 if self.error else 2)

    def answer(self, text: str) -> None:
        """Give the first pending call its result."""
        self.chat.append(tool_result(self.pending.pop(0).id, text))

    def drop_failed_steps(self) -> None:
        """Take out of the chat the latest replies of which no call worked, with their results."""
        starts = [index for index, chat in enumerate(self.chat) if chat.calls]
        while starts and all(call.id in self.failed for call in self.chat[starts[-1]].calls):
            del self.chat[starts.pop() :]
        self.failed, self.same_error = [], False

    def hint(self, text: str) -> None:
        """On the latest result, since some servers drop a model's reasoning at each message from the user."""
        self.chat[-1] = self.chat[-1].model_copy(update={"content": f"{self.chat[-1].content}\n{text}"})

    def tell(self, text: str) -> None:
        if not (self.chat and self.chat[-1].role == "user" and self.chat[-1].content.startswith(text)):
            self.chat.append(Chat(role="user", content=text))
