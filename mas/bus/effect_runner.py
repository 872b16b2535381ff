"""Performs one task's effects. A failure is an outcome, unless no analyst could act on it."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from mas.analysis.row_changes import row_changes
from mas.bus.shared_calls import SharedCalls
from mas.cancelling import finish_in_thread
from mas.data.service import redaction
from mas.data.service.access import Access, Added, settled_layouts
from mas.data.service.worker import DataJob
from mas.errors import DiskFull
from mas.journal.file import Blobs
from mas.journal.history import History
from mas.journal.records import Json
from mas.journal.rows import read_rows
from mas.llm.account import Account
from mas.llm.budget import Budget
from mas.llm.errors import ModelRefusal, ModelTimeout, Overflow
from mas.logs import log
from mas.memory.notes import Notes
from mas.messages.base import Role
from mas.messages.reports import ChildAnswer
from mas.messages.reruns import ResultChange, SavedAnswer
from mas.runtime.agent_host import Request
from mas.runtime.base import ClusterLost, Runtime, WorkerDied
from mas.tools import effects as e
from mas.tools.model import Completion, ModelTraits, Prompt

_RESTARTS = 4
_GRACE = 5
"""Seconds past the task's time in which an answer that was already found can still be run."""


class CallCancelled(asyncio.CancelledError):
    """The cancellation of a model call that will be billed all the same."""

    def __init__(self, spent: Json) -> None:
        super().__init__()
        self.spent = spent


class Model(Protocol):
    traits: ModelTraits
    concurrency: int

    async def complete(self, prompt: Prompt, *, seconds: float) -> Completion: ...


class EffectRunner:
    def __init__(
        self,
        access: Access,
        model: Model,
        budget: Budget,
        notes: Notes,
        shared: SharedCalls,
        blobs: Blobs,
        runtime: Runtime,
        ask_child: Callable[[str], Awaitable[ChildAnswer]],
    ) -> None:
        self._ask_child = ask_child
        self._access = access
        self._model = model
        self._budget = budget
        self._notes = notes
        self._shared = shared
        self._blobs = blobs
        self._runtime = runtime

    def restore(self, history: History) -> None:
        """Put back the layouts that were settled and the tables that were added before an interruption."""
        self._access = self._access.laid_out(*settled_layouts(history))
        if any(history.of_type("Inquiry")):
            self._budget.widen()
        for added in history.performed("AddTable"):
            table = e.AddTable.model_validate(added.request, extra="ignore").table
            self._access = self._access.adding(table, self._blobs)

    async def __call__(self, role: Role, request: Request) -> Json:
        effect: e.Effect[Any] = e.EFFECTS[request.tool].model_validate(request.request)
        match effect:
            case e.AskModel():
                return await self._ask(role, effect)
            case e.ReadBudget():
                return e.succeeded(effect, self._budget.headroom())
            case e.ReadRows(blob=blob, limit=limit):
                rows = await asyncio.to_thread(lambda: read_rows(self._blobs.get(blob), limit))
                return e.succeeded(effect, rows)
            case e.FindLeads():
                self._budget.widen()
            case e.AskChild(question=question):
                return e.succeeded(effect, await self._ask_child(question))
            case e.ReadSaved(blob=blob):
                return e.succeeded(effect, SavedAnswer.model_validate_json(self._blobs.get(blob)))
            case e.CompareRows():
                return e.succeeded(effect, await asyncio.to_thread(self._compare, effect))
            case e.AddTable(table=table):
                added = await finish_in_thread(Added.stored, table, self._blobs)
                self._access = self._access.including(added)
                return e.succeeded(effect, None)
            case e.SetLayout(recipe=recipe):
                self._access = self._access.laid_out(recipe)
                return e.succeeded(effect, None)
            case e.Recall(keys=keys):
                return e.succeeded(effect, await self._with_notes(self._notes.recall, role, keys))
            case e.Remember(notes=notes):
                await self._with_notes(self._notes.remember, role, notes)
                return e.succeeded(effect, None)
        return await self._work(DataJob(self._access, request.tool, request.request))

    async def _with_notes(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """On disk, they are synced, and another command may hold their lock."""
        return await finish_in_thread(method, *arguments) if self._notes.on_disk else method(*arguments)

    def _compare(self, effect: e.CompareRows) -> ResultChange:
        old, new = (
            read_rows(self._blobs.get(side.blob), side.rows) for side in (effect.before, effect.after)
        )
        return row_changes(effect.before, old, effect.after, new)

    async def _ask(self, role: Role, effect: e.AskModel) -> Json:
        account = Account()

        async def call() -> Completion:
            nonlocal account
            with self._budget.call(role, effect.prompt.size) as account:
                prompt = effect.prompt
                if any(chat.images for chat in prompt.messages):
                    prompt = await asyncio.to_thread(self._with_images, prompt)
                said = await self._model.complete(prompt, seconds=self._budget.seconds(role))
                if not account.spent.tokens:  # a model other than the gateway keeps no account
                    account.pay(said)
            return said

        try:
            key = effect.prompt.share
            return e.succeeded(effect, await (self._shared.complete(key, call) if key else call()))
        except asyncio.CancelledError:
            if account.spent.tokens:
                raise CallCancelled(account.spent.model_dump(mode="json")) from None
            raise
        except e.ToolFailure as refusal:
            outcome = e.failed(refusal.kind, refusal.message)
        except Overflow as error:
            outcome = e.failed("overflow", str(error), window=error.window)
        except (ModelTimeout, ModelRefusal) as error:
            outcome = e.failed("model", str(error))
        return outcome | {"spent": account.spent.model_dump(mode="json")} if account.spent.tokens else outcome

    def _with_images(self, prompt: Prompt) -> Prompt:
        def url(blob: str) -> str:
            image = self._blobs.get(blob)
            kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
            return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"

        chats = (chat.model_copy(update={"images": tuple(map(url, chat.images))}) for chat in prompt.messages)
        return prompt.model_copy(update={"messages": tuple(chats)})

    async def _work(self, job: DataJob) -> Json:
        for _ in range(_RESTARTS):
            try:
                async with asyncio.timeout(self._budget.seconds() + _GRACE):
                    outcome, content = await self._runtime.work(job)
            except TimeoutError:
                return e.failed("query", "the task's time is up")
            except WorkerDied:
                continue
            except ClusterLost:
                raise
            except DiskFull as full:
                raise getattr(full, "cause", full) from None  # Ray wraps it in a traceback
            except Exception as error:  # a bug that some data brings out must fail only its own task
                log.debug("workspace failed", task=job.access.task, tool=job.tool, exc_info=True)
                if job.access.private:
                    return e.failed("data", redaction.described(error))
                last = str(error).strip().splitlines()[-1:]
                return e.failed("data", f"{job.tool} failed unexpectedly: {''.join(last) or repr(error)}")
            if content is not None:
                await finish_in_thread(self._blobs.put, content)
            return outcome
        return e.failed("data", f"the workspace's process died {_RESTARTS} times; it may be out of memory")
