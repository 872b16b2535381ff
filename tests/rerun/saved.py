"""A run to start from, and its rerun on a folder of new files."""

from itertools import count

from mas.config.settings import Settings
from mas.runs.rerun import rerun_originals, saved_in
from tests.scripted import TEAM, Ran, Scripted, solve, submit

_HEAD = "day,region,amount,state\n"
JANUARY = _HEAD + "2024-01-03,North,120,paid\n2024-01-09,South,80,open\n2024-01-20,South,300,paid\n"
FEBRUARY = _HEAD + "2024-02-02,North,50,paid\n2024-02-11,South,70,open\n2024-02-25,North,210,paid\n"
MARCH = _HEAD + "2024-03-05,West,90,paid\n2024-03-12,North,40,open\n2024-03-28,South,250,paid\n"
MONTHS = {"sales_2024-01.csv": JANUARY, "sales_2024-02.csv": FEBRUARY, "sales_2024-03.csv": MARCH}
PAID = "SELECT sum(amount) AS revenue FROM sales WHERE state = 'paid'"
_NO_SHOP = dict.fromkeys(("orders.csv", "customers.json", "knowledge.md"))


def months(*numbers):
    return {name: text for number, (name, text) in enumerate(MONTHS.items(), 1) if number in numbers}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


async def answered(folder, reply, files, question="What is the revenue?", lines=None, **settings):
    model = Scripted(TEAM, executor=submit(reply) if isinstance(reply, str) else reply, **(lines or {}))
    ran = await solve(folder, model, question, _NO_SHOP | files, **{"effort": "low"} | settings)
    assert ran.prediction, ran.trace["reason"]
    return ran


async def rerun(parent, files, **settings):
    """No model is given, and none is configured."""
    place = next(p for n in count() if not (p := parent.run.parent / f"again{n}").exists())
    await rerun_originals(
        saved_in(parent.run), write(place / "data", files), place / "run", Settings(**settings)
    )
    return Ran(place / "run")


def said(ran):
    return " ".join([ran.trace["reason"], *(caveat["text"] for caveat in ran.trace["caveats"])])
