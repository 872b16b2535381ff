"""The baseline: one prompt with the CREATE TABLE statements, the conventions and the question."""

import argparse
import asyncio
import re
from pathlib import Path

from mas.agents.prompting import knowledge
from mas.agents.prompting.sections import identifier
from mas.bus.effect_runner import Model
from mas.config.settings import load_settings
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.load import load
from mas.errors import QueryError
from mas.messages.data import Catalog
from mas.runs.tasks import Task, find_tasks
from mas.runs.team import Watcher, connected_model
from mas.tools.model import Chat, Prompt

SYSTEM = "Write one DuckDB SQL query that answers the question. Reply with the query only."


def prompt_for(catalog: Catalog, question: str) -> Prompt:
    tables = [
        f"CREATE TABLE {identifier(t.name)} ("
        + ", ".join(f"{identifier(c.name)} {c.type}" for c in t.columns)
        + ");"
        for t in sorted(catalog.tables, key=lambda table: table.name)
    ]
    conventions = [p.text for p in knowledge.split(catalog.knowledge, catalog.tables)[0] if not p.about_field]
    text = "\n".join([*tables, "", *conventions, "", f"Question: {question}"])
    messages = (Chat(role="system", content=SYSTEM), Chat(role="user", content=text))
    return Prompt(messages=messages, temperature=0, max_tokens=300)


async def answer(task: Task, model: Model, out: Path) -> None:
    folder = out / task.id
    folder.mkdir(parents=True, exist_ok=True)
    with Workspace(load(Path(task.context))) as workspace:
        said = await model.complete(prompt_for(workspace.catalog(), task.question), seconds=3600)
        fenced = re.search(r"```(?:sql)?(.*?)(?:```|$)", said.text, re.DOTALL)
        try:
            _, content = workspace.query(fenced[1] if fenced else said.text, keep=True)
        except QueryError as error:
            print(task.id, said.prompt_tokens, "failed:", str(error).splitlines()[0])
        else:
            (folder / "prediction.csv").write_bytes(content or b"")
            print(task.id, said.prompt_tokens, "ran")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--task", action="append", default=[])
    parser.add_argument("--base-url")
    parser.add_argument("--config", type=Path)
    arguments = parser.parse_args()
    settings = load_settings(arguments.config, model={"base_url": arguments.base_url})
    async with connected_model(settings, Watcher()) as model:
        tasks = iter(find_tasks(arguments.tasks, arguments.task))

        async def lane() -> None:
            for task in tasks:
                await answer(task, model, arguments.out)

        await asyncio.gather(*(lane() for _ in range(model.concurrency)))


if __name__ == "__main__":
    asyncio.run(main())
