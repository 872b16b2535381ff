"""How often the tables and columns of the reference query reach an 8,000-token prompt, among 300 tables.

The distractors have 50 columns each, and take their names from the words of the benchmark's own schemas.
"""

import argparse
import asyncio
import random
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.scripted_model import read_reference
from mas.config.settings import Settings
from mas.data.load import load
from mas.runs.batch import run_tasks
from mas.runs.tasks import Task, find_tasks
from mas.tools.model import Completion, ModelTraits, Prompt

_TABLES, _COLUMNS = 300, 50
_OTHER = """account asset batch branch budget campaign carrier channel claim contract depot device employee \
event
    fee invoice item ledger loan lot machine meter order parcel partner permit plant policy project quota \
rate
    refund route sensor shift shipment site stock supplier survey tariff vehicle vendor visit voucher \
warehouse"""


class Listener:
    """Gives up at once. Only what it was shown matters."""

    traits, concurrency = ModelTraits(name="listener", window=8000), 1

    def __init__(self) -> None:
        self.prompts: dict[str, str] = {}

    async def complete(self, prompt: Prompt, *, seconds: float) -> Completion:
        text = prompt.messages[1].content
        self.prompts[text.partition("## Question\n")[2]] = text
        return Completion(text='{"action": "give_up"}', prompt_tokens=0, completion_tokens=0)


def write_distractors(tasks: list[Task], file: Path) -> None:
    import duckdb

    real = [stored.table for task in tasks for stored in load(Path(task.context)).tables]
    borrowed = sorted({word for table in real for c in table.columns for word in c.name.lower().split("_")})
    dice, other = random.Random(1), _OTHER.split()
    names = {f"{a}_{b}" for a in other for b in (*other, *sorted({table.name.lower() for table in real}))}
    with duckdb.connect(file) as database:
        for name in dice.sample(sorted(names), _TABLES):
            columns = {f"{dice.choice(other)}_{dice.choice(borrowed)}" for _ in range(_COLUMNS * 2)}
            values = ["range + 100", "range * 1.5", "'code ' || range"]
            listed = ", ".join(
                f'{dice.choice(values)} AS "{c}"' for c in dice.sample(sorted(columns), _COLUMNS)
            )
            database.execute(f'CREATE TABLE "{name}" AS SELECT {listed} FROM range(5)')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a folder with input/ and output/<task>/reference.sql")
    parser.add_argument("--task", action="append", default=[])
    arguments = parser.parse_args()
    tasks = [t for t in find_tasks(arguments.dataset / "input", arguments.task) if t.difficulty != "hard"]
    listener, counts = Listener(), Counter[str]()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_distractors(tasks, scratch / "others.duckdb")
        for task in tasks:
            shutil.copytree(Path(task.context).parent, scratch / "tasks" / task.id)
            (scratch / "tasks" / task.id / "context").chmod(0o700)
            (scratch / "tasks" / task.id / "context/others.duckdb").symlink_to(scratch / "others.duckdb")
        settings = Settings(runtime="inline", solo=True)
        asyncio.run(run_tasks(find_tasks(scratch / "tasks"), scratch / "run", settings, model=listener))
    for task in tasks:
        reference = read_reference(arguments.dataset / "output" / task.id)
        cards = dict(
            re.findall(
                r'(?m)^\[T\d+\] "?(\w+)"?, (.*(?:\n  .*)*)',
                listener.prompts[task.question].lower().replace("[t", "[T"),
            )
        )
        shown = [table for table in reference.tables if table in cards]
        words = set(re.findall(r"\w+", " ".join(cards[table] for table in shown)))
        whole = shown == reference.tables and reference.columns <= words
        counts.update(needed=len(reference.tables), shown=len(shown), whole=whole)
        if not whole:
            print(task.id, "lacks", *sorted(set(reference.tables) - set(shown)) or reference.columns - words)
    print(
        f"Tables: {counts['shown']} of {counts['needed']}. Tasks with every table and column: "
        f"{counts['whole']} of {len(tasks)}."
    )


if __name__ == "__main__":
    main()
