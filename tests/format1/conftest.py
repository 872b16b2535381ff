import tarfile
from pathlib import Path

import pytest

from mas.agents.base import Turn
from mas.runtime.agent_host import Outgoing
from mas.tools.effects import AskModel


@pytest.fixture
def stored(tmp_path):
    """Runs, inputs and notes as the first release left them. `make.py` says what each is."""
    with tarfile.open(Path(__file__).with_name("stored.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def change(monkeypatch):
    """Makes one of the changes that later code will, whatever today's prompts and payloads are."""
    use, outgoing = Turn.use, Outgoing.of

    async def reworded(self, effect):
        if isinstance(effect, AskModel):
            first, *rest = effect.prompt.messages
            chats = (first.model_copy(update={"content": f"Take care. {first.content}"}), *rest)
            effect = effect.model_copy(
                update={"prompt": effect.prompt.model_copy(update={"messages": chats})}
            )
        return await use(self, effect)

    def with_payloads(edit):
        def edited(*arguments):
            item = outgoing(*arguments)
            return item._replace(payload=edit(item))

        monkeypatch.setattr(Outgoing, "of", edited)

    def without_report(item):
        return {
            name: value for name, value in item.payload.items() if (item.type, name) != ("Final", "report")
        }

    changes = {
        "prompt edit": lambda: monkeypatch.setattr(Turn, "use", reworded),
        "added field": lambda: with_payloads(lambda item: item.payload | {"added_since": []}),
        "deleted field": lambda: with_payloads(without_report),
    }
    return lambda name: changes[name]()
