"""How many findings the search for patterns makes in tables whose columns have been shuffled apart.

    python -m benchmarks.leads TASKS [--shuffles 5]

Shuffling keeps each column's own values, so what is true of one column alone remains. Each finding is listed.
"""

import argparse
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from mas.analysis.leads import find_leads
from mas.config.settings import Settings
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData
from mas.messages.analysis import Leads
from mas.runs.tasks import find_tasks


def leads_in(folder: Path | str, goal: str) -> Leads:
    with closing(TaskData(Access.under(Settings(), "", str(folder)))) as data:
        return find_leads(data.catalog(), data.rows, goal, most=1000)


def main(tasks: Path, shuffles: int) -> None:
    random = np.random.default_rng(1)
    tally: Counter[str] = Counter()
    for task in find_tasks(tasks):
        tally["findings in the real tables"] += len(leads_in(task.context, task.question).found)
        for _ in range(shuffles):
            with tempfile.TemporaryDirectory() as folder:
                for file in Path(task.context).glob("*.csv"):
                    frame = pd.read_csv(file, dtype=str).apply(random.permutation)
                    frame.to_csv(Path(folder) / file.name, index=False)
                leads = leads_in(folder, task.question)
            tally.update({"shuffled searches": 1, "tests in them": leads.tests})
            tally["findings in them"] += len(leads.found)
            for lead in leads.found:
                print(f"{task.id}: {lead.title} ({lead.chance})")
    print(dict(tally))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--shuffles", type=int, default=5)
    arguments = parser.parse_args()
    main(arguments.tasks, arguments.shuffles)
