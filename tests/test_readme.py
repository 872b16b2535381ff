"""The README's shell commands, run in its order against the scripted model."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from mas.cli import main

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text("utf-8")
TYPED = "How many invoices are overdue?\n"
"""What a command that opens a conversation is asked."""


def commands():
    for block in re.findall(r"(?ms)^```sh\n(.*?)^```", README):
        for line in block.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                yield words


@pytest.fixture
def endpoint():
    tasks = ROOT / "tasks"
    script = [sys.executable, ROOT / "benchmarks/scripted_model.py", "--input", tasks, "--gold", tasks]
    with subprocess.Popen(script, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


def test_every_command_in_the_readme_works(tmp_path, monkeypatch, endpoint):
    for folder in ("tasks", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "mas.toml").write_text('runtime = "inline"')
    monkeypatch.chdir(tmp_path)
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"))
    filled_in = {"MODEL_API_URL": endpoint, "MODEL_API_KEY": "none", "MODEL_NAME": "scripted"}
    ran = set()
    for words in commands():
        match words:
            case ["make", "run"]:
                recipe = re.search(r"(?m)^run:.*\n\t\S+/mas (.+)", (ROOT / "Makefile").read_text("utf-8"))
                assert CliRunner().invoke(main, recipe[1], catch_exceptions=False).exit_code == 0
                assert "E-bikes" in Path("report.html").read_text("utf-8")
            case ["make", target, *_]:
                assert target in targets
            case ["source", ".venv/bin/activate"]:
                pass
            case ["export", *assignments]:
                for name, _, value in (each.partition("=") for each in assignments):
                    monkeypatch.setenv(name, filled_in.get(name, value))
            case ["mas", *arguments]:
                result = CliRunner().invoke(main, arguments, input=TYPED, catch_exceptions=False)
                assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
                assert result.output.strip(), shlex.join(words)
                ran.add(arguments[0])
            case _:
                pytest.fail(f"This test cannot run: {shlex.join(words)}")
    assert {"ask", "run"} <= ran


def test_every_link_to_a_heading_leads_to_one():
    def prose(page):
        return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))

    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.+)", prose(page))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    dead = [
        f"{page.name}: {file}#{anchor}"
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#([^)]+)\)", prose(page))
        if anchor not in anchors(page.parent / file if file else page)
    ]
    assert dead == []


def test_the_manual_names_only_files_that_exist():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        text = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
        links = [page.parent / link for link in re.findall(r"\]\((?!\w+:)([^)#]+)", text)]
        modules = [ROOT / path for path in re.findall(r"`((?:mas|tests|benchmarks)/[\w/]+\.py)\b", text)]
        assert [path for path in (*links, *modules) if not path.exists()] == []
