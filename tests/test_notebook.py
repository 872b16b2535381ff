"""The Python API in a real Jupyter kernel."""

import pytest

from tests.scripted import TEAM, Scripted, submit, text_of
from tests.serving import serving

CELL = """
import mas, pandas as pd
data = {"orders": pd.DataFrame({"state": ["paid", "open"], "amount": [1, 20]})}
first = mas.ask(data, "The revenue?", base_url=url)
mas.remember(data, "Revenue only counts paid orders.")
await mas.ask_async(data, "And now?", base_url=url, out=first.run)
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_notebook_asks_remembers_follows_up_and_shows_the_answer(tmp_path):
    from jupyter_client.manager import run_kernel

    def solver(prompt):
        condition = "state = 'paid'" if "only counts" in text_of(prompt) else "true"
        return submit(f"SELECT sum(amount) * 111 AS revenue FROM orders WHERE {condition}")

    model, said = Scripted(TEAM, executor=solver, resolver={"restated": "The revenue?"}), []
    with serving(model) as url, run_kernel(cwd=tmp_path) as kernel:
        reply = kernel.execute_interactive(f"url = {url!r}{CELL}", output_hook=said.append, timeout=240)
    assert reply["content"]["status"] == "ok", reply["content"]
    (shown,) = (each["content"]["data"] for each in said if each["msg_type"] == "execute_result")
    assert ">111<" in shown["text/html"]
    assert "It follows your rule" in shown["text/html"]
