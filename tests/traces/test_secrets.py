import base64
import json

from tests.llm.fake_server import FakeServer, fails, says
from tests.scripted import RIGHT, submit, write_task
from tests.traces.runs import command, mas

KEY, PASSWORD, TOKEN = "sk-key-5b1c9e77", "pass-8d42f0aa", "token-31c7be05"


async def test_keys_and_passwords_reach_no_file_log_or_export_even_when_the_server_echoes_them(tmp_path):
    task, out = write_task(tmp_path / "tasks" / "task_1"), tmp_path / "out"

    def answer(request):
        if "You are the result critic" in json.dumps(request.body):
            echo = f"{request.headers['authorization']} {request.query} {KEY} {PASSWORD}"
            return fails(400, f"Refused by the content filter: {echo}", code="content_filter")
        return says(json.dumps(submit(RIGHT)))

    async with FakeServer() as server:
        server.otherwise = answer
        options = [
            "--base-url",
            f"http://ada:{PASSWORD}@{server.host}/v1?token={TOKEN}",
            "--runtime",
            "inline",
        ]
        options += ["--out", out / "run", "--log-dir", out / "logs"]
        process = await command("run", task, *options, "--verbose", MODEL_API_KEY=KEY)
    assert process.code == 0, process.stderr
    assert mas("export", out / "run", "--content", "--out", out / "otlp.json").exit_code == 0
    assert "[hidden]" in (out / "run" / "task_1" / "journal.jsonl").read_text()

    texts = {file.name: file.read_text() for file in out.rglob("*") if file.is_file()}
    texts |= {"stdout": process.stdout, "stderr": process.stderr}
    assert {"run.jsonl", "trace.json", "summary.json", "mas.log", "otlp.json"} <= texts.keys()
    secrets = (KEY, PASSWORD, TOKEN, base64.b64encode(f"ada:{PASSWORD}".encode()).decode())
    assert [(name, secret) for name, text in texts.items() for secret in secrets if secret in text] == []
