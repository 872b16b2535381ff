"""Stands in for the model in a run that has none."""

from mas.llm.errors import ModelRefusal
from mas.tools.model import ORDINARY_WINDOW, Completion, ModelTraits, Prompt


class AbsentModel:
    traits = ModelTraits(name="none", window=ORDINARY_WINDOW, absent=True)
    concurrency = 4

    async def complete(self, prompt: Prompt, *, seconds: float) -> Completion:
        raise ModelRefusal("this run has no model")
