"""Runs of the real team with seeded detours, and ways to damage their traces."""

import re
from collections import Counter
from dataclasses import replace
from random import Random

from tests.scripted import (
    RIGHT,
    TEAM,
    WRONG,
    Scripted,
    objection,
    run,
    submit,
    text_of,
    unless_shown,
    write_task,
)

UNPAID = objection("It counts unpaid orders.")


def detouring(seed):
    """A model whose plans are sometimes refused, and whose solver sometimes errs or looks things up."""
    asked = Counter()

    def draw(prompt):
        case = re.search(r"case (\d+)", text_of(prompt))[1]
        asked[key := (case, prompt.reply_name, prompt.seed)] += 1
        return Random(f"{seed} {key} {asked[key]}").random()

    def executor(prompt):
        chance, told = draw(prompt), "It counts unpaid orders." in text_of(prompt)
        if chance < 0.12:
            return {"action": "tables" if chance < 0.06 else "rules", "code": "revenue orders"}
        return submit(WRONG if chance > (0.9 if told else 0.65) else RIGHT)

    return Scripted(
        TEAM,
        planner=lambda p: {"steps": ["Sum it."], "cites": ["T1"] if draw(p) > 0.1 else []},
        plan_critic=lambda p: UNPAID if draw(p) < 0.25 else None,
        executor=executor,
        result_critic=unless_shown(RIGHT, UNPAID),
    )


async def make_runs(folder, count, seed=0):
    for number in range(1, count + 1):
        write_task(folder / "tasks" / f"task_{number}", f"What is the revenue from orders in case {number}?")
    await run(folder / "tasks", folder / "run", detouring(seed), effort="high")
    return folder / "run"


# Each keeps ids, causes and times consistent, so that only the graph can give the damage away.


def _copies(trace):
    return [replace(step, after=list(step.after)) for step in trace.steps]


def _as(step, other):
    return replace(step, state=other.state, subject=other.subject, receiver=other.receiver)


def with_foreign_step(trace, random):
    steps = _copies(trace)
    position = random.randrange(1, len(steps))
    host = steps[position]
    steps.insert(position, replace(host, id="foreign", state="Exfiltrate"))
    host.after = ["foreign"]
    return replace(trace, steps=steps)


def with_misplaced_step(trace, random):
    """A step that the system does know, where it does not belong."""
    damaged = with_foreign_step(trace, random)
    steps = [_as(s, random.choice(trace.steps)) if s.id == "foreign" else s for s in damaged.steps]
    return replace(trace, steps=steps)


def with_dropped_step(trace, random):
    steps = _copies(trace)
    gone = steps.pop(random.randrange(len(steps)))
    for step in steps:
        if gone.id in step.after:
            step.after = [cause for cause in step.after if cause != gone.id] + gone.after
    return replace(trace, steps=steps)


def with_swapped_steps(trace, random):
    steps = _copies(trace)
    later = random.choice([n for n, step in enumerate(steps) if step.after])
    earlier = [step.id for step in steps].index(random.choice(steps[later].after))
    steps[earlier], steps[later] = _as(steps[earlier], steps[later]), _as(steps[later], steps[earlier])
    return replace(trace, steps=steps)


def reordered(trace, random):
    """Another order in which the same steps could have happened."""
    waiting, steps = _copies(trace), []
    while waiting:
        done = {step.id for step in steps}
        step = random.choice([step for step in waiting if done.issuperset(step.after)])
        waiting.remove(step)
        steps.append(replace(step, start=len(steps), end=len(steps)))
    return replace(trace, steps=steps)


DAMAGE = {
    "foreign step": with_foreign_step,
    "misplaced step": with_misplaced_step,
    "dropped step": with_dropped_step,
    "swapped steps": with_swapped_steps,
}
