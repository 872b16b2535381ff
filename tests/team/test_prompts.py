"""Each role's first prompt, word for word, so that a change to one is seen in review.

To accept a change: pytest tests/team/test_prompts.py --update-snapshots
"""

from pathlib import Path

import pytest

from tests.scripted import RIGHT, TEAM, Scripted, solve

SNAPSHOTS = Path(__file__).with_name("prompts")
TORN = {"restated": "Revenue.", "rival_readings": ["Gross."], "columns": ["state", "revenue"]}
CASES = {
    "standard": (lambda: Scripted(TEAM), {}),
    "high": (lambda: Scripted(TEAM, resolver=TORN), {"effort": "high"}),
    "small": (lambda: Scripted(small=True, executor=RIGHT), {}),
}


@pytest.mark.parametrize("case", CASES)
async def test_the_prompts_are_as_in_their_snapshots(tmp_path, request, case):
    make, settings = CASES[case]
    model = make()
    # Without it the solver is offered Python only where the machine can confine it.
    await solve(tmp_path, model, unconfined_python=True, **settings)
    shown = {
        f"{role}.txt": "".join(f"<{chat.role}>\n{chat.content}\n" for chat in first.messages)
        for role, prompts in model.prompts.items()
        for first in [min(prompts, key=lambda prompt: prompt.seed or 0)]
    }
    folder = SNAPSHOTS / case
    if request.config.getoption("--update-snapshots"):
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.iterdir():
            file.unlink()
        for name, text in shown.items():
            (folder / name).write_text(text, "utf-8")
    assert shown == {file.name: file.read_text("utf-8") for file in folder.iterdir()}
