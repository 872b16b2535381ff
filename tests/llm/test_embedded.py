import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress

import httpx2
import psutil
import pytest

from mas.config.settings import ModelSettings
from mas.errors import ConfigError
from mas.llm.convert import convert
from mas.llm.embedded import embedded_model
from mas.llm.errors import Overflow
from mas.llm.gateway import Gateway
from mas.tools.model import Chat, Prompt, ToolSpec
from tests.llm.checkpoint import checkpoint
from tests.llm.fake_server import prompt

GRAMMAR = 'root ::= "SELECT " [0-9]{3} ";"'
PARENT = """
import signal, sys
from mas.config.settings import ModelSettings
from mas.llm.embedded import embedded_model
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
with embedded_model(ModelSettings(name=sys.argv[1]), notify=len, confirm=bool) as settings:
    print(settings.base_url, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def random_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    for name, content in checkpoint().items():
        (folder / name).write_bytes(content)
    convert(folder, folder / "random.gguf")
    return str(folder / "random.gguf")


def serve(name, notices=None, **settings):
    notify = ([] if notices is None else notices).append
    return embedded_model(ModelSettings(name=name, **settings), notify=notify, confirm=lambda _: True)


@asynccontextmanager
async def connected(settings):
    gateway = await Gateway.connect(settings)
    try:
        yield gateway
    finally:
        await gateway.close()


def servers(pid=None):
    living = [child for child in psutil.Process(pid).children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in living if child.cmdline()[-1].endswith("server.py")]


def ends(process):
    # An orphan stays a zombie in a container that has no init process.
    with suppress(psutil.NoSuchProcess):
        for _ in range(1000):
            if process.status() == psutil.STATUS_ZOMBIE:
                break
            time.sleep(0.02)
        else:
            process.kill()
            return False
    return True


async def test_a_local_file_is_served_on_loopback_behind_a_key_until_the_block_ends(random_model):
    notices = []
    with serve(random_model, notices, window=2048) as settings:
        (server,) = servers()
        assert {socket.laddr.ip for socket in server.net_connections()} == {"127.0.0.1"}
        with pytest.raises(ConfigError, match="needs an API key"):
            await Gateway.connect(settings.model_copy(update={"api_key": None}))
        async with connected(settings) as gateway:
            assert (gateway.traits.window, gateway.traits.small) == (2048, True)
            completion = await gateway.complete(prompt(grammar=GRAMMAR), seconds=60)
            assert re.fullmatch(r"SELECT \d{3};", completion.text)
            with pytest.raises(Overflow) as raised:
                await gateway.complete(prompt("x" * 3000), seconds=60)
            assert raised.value.window == 2048
    assert not server.is_running()
    assert "trying mas out" in notices[0]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_the_server_is_spared_ctrl_c_and_ends_when_its_parent_is_killed(random_model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PARENT, random_model], process_group=0, **pipes) as parent:
        url = parent.stdout.readline().strip()
        (server,) = servers(parent.pid)
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.readline() == "interrupted\n"
        assert httpx2.get(f"{url}/health", trust_env=False).status_code == 200
        parent.kill()
        assert ends(server)


def test_a_file_that_is_no_model_is_reported_with_the_cause(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(ConfigError, match=r"page\.gguf \(.*magic"), serve(str(tmp_path / "page.gguf")):
        pass
    assert servers() == []


def tokens_reused(settings, text):
    body = {"messages": [{"role": "user", "content": text}], "max_tokens": 1}
    headers = {"Authorization": f"Bearer {settings.api_key.get_secret_value()}"}
    url = f"{settings.base_url}/chat/completions"
    return httpx2.post(url, json=body, headers=headers, timeout=120, trust_env=False).json()["timings"][
        "cache_n"
    ]


@pytest.mark.slow
async def test_a_real_model_answers_obeys_seeds_grammars_and_schemas_and_reuses_prefixes():
    with serve("HuggingFaceTB/SmolLM2-135M-Instruct") as settings:
        (server,) = servers()
        async with connected(settings) as gateway:

            async def ask(text, **fields):
                return (
                    await gateway.complete(prompt(text, **{"max_tokens": 24, **fields}), seconds=120)
                ).text

            assert (gateway.traits.small, gateway.traits.grammars) == (True, True)
            assert "Paris" in await ask("What is the capital of France?", temperature=0)
            assert re.fullmatch(r"SELECT \d{3};", await ask("Say hello.", grammar=GRAMMAR))
            schema = {"type": "object", "properties": {"blue": {"type": "boolean"}}}
            assert list(json.loads(await ask("Is the sky blue?", reply_schema=schema, seed=1))) == ["blue"]
            _, one, again, other = [await ask("Tell a story.", temperature=1, seed=s) for s in (0, 1, 1, 2)]
            assert one == again != other

        orders, rivers = "Orders have an amount and a date. " * 30, "A river runs to the sea. " * 30
        assert tokens_reused(settings, f"{orders}How many?") < 50
        assert tokens_reused(settings, f"{orders}Which is the largest?") > 200
        assert tokens_reused(settings, f"{rivers}Why?") < 50
        assert tokens_reused(settings, f"{orders}And the smallest?") > 200
    assert not server.is_running()


@pytest.mark.slow
async def test_a_real_model_makes_a_native_tool_call_and_reads_its_result():
    def tool(name, description, field):
        parameters = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
        return ToolSpec(name=name, description=description, parameters=parameters)

    tools = (tool("look_up", "Find a town's postcode.", "town"), tool("answer", "Tell the user.", "text"))
    chat = [
        Chat(role="system", content="Look it up, then answer."),
        Chat(role="user", content="What is the postcode of Lund?"),
    ]
    with serve("HuggingFaceTB/SmolLM3-3B") as settings:
        async with connected(settings) as gateway:

            async def step():
                asked = Prompt(messages=tuple(chat), tools=tools, temperature=0, max_tokens=80)
                said = await gateway.complete(asked, seconds=1800)
                assert said.calls, said.text
                return said.calls[0]

            first = await step()
            assert (first.name, json.loads(first.arguments)) == ("look_up", {"town": "Lund"})
            chat.append(Chat(role="assistant", content="", calls=(first,)))
            chat.append(Chat(role="tool", call_id=first.id, content="73519"))
            second = await step()
            assert (second.name, "73519" in second.arguments) == ("answer", True)
