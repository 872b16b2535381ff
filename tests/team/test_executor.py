import pytest

from mas.data.sandbox import unavailable
from mas.llm.errors import Overflow
from mas.tools.model import estimate_tokens
from tests.scripted import RIGHT, TEAM, Always, Scripted, solve, submit, text_of

MANY = {"readings.csv": "n,label\n" + "".join(f"{n},item {n}\n" for n in range(500))}


def last_seen(model, step):
    return model.prompts["executor"][step].messages[-1].content


async def test_it_probes_reads_the_error_repairs_and_submits(tmp_path):
    moves = [
        {"action": "sql", "code": "SELECT DISTINCT state FROM orders"},
        submit(RIGHT.replace("amount", "amont")),
        submit(RIGHT),
    ]
    model = Scripted(executor=moves)
    ran = await solve(tmp_path, model, effort="low")
    assert "'open'" in last_seen(model, 1)
    assert last_seen(model, 2).startswith("Error:")
    assert "amount" in last_seen(model, 2)
    assert ran.prediction == ["revenue", "460"]


async def test_the_answer_is_the_whole_result_and_a_preview_states_the_true_count(tmp_path):
    model = Scripted(executor=[{"action": "sql", "code": "SELECT n FROM readings ORDER BY n"}, submit("")])
    ran = await solve(tmp_path, model, files=MANY, effort="low")
    assert last_seen(model, 1).startswith("500 rows, of which the first 20 are shown")
    assert ran.prediction == ["n", *map(str, range(500))]


async def test_an_empty_result_is_shown_with_its_diagnosis_before_it_is_submitted(tmp_path):
    model = Scripted(executor=[submit("SELECT name FROM customers WHERE city = 'Olso'"), submit(RIGHT)])
    await solve(tmp_path, model, effort="low")
    assert "Not submitted yet" in last_seen(model, 1)
    assert "Oslo" in last_seen(model, 1)


async def test_it_can_look_up_tables_and_rules_by_message(tmp_path):
    moves = [{"action": "tables", "code": "readings"}, {"action": "rules", "code": "euros"}, submit(RIGHT)]
    model = Scripted(executor=moves)
    ran = await solve(tmp_path, model, files=MANY, effort="low")
    assert "label VARCHAR" in last_seen(model, 1)
    assert "In euros." in last_seen(model, 2)
    assert [message["sender"] for message in ran.messages("LookupReply")] == ["schema", "domain"]


async def test_out_of_steps_it_submits_what_it_had_computed(tmp_path):
    ran = await solve(tmp_path, Scripted(executor={"action": "sql", "code": RIGHT}), solo=True, effort="low")
    assert (ran.status, ran.prediction) == ("best_effort", ["revenue", "460"])


@pytest.mark.skipif(bool(unavailable()), reason="Python cannot be confined here")
async def test_a_python_program_can_be_the_answer(tmp_path):
    program = "result = pd.DataFrame({'median': [table('orders').amount.median()]})"
    ran = await solve(
        tmp_path, Scripted(executor=[{"action": "python", "code": program}, submit("")]), effort="low"
    )
    assert (ran.status, ran.prediction) == ("approved", ["median", "100.0"])


async def test_python_is_off_where_it_cannot_be_confined(tmp_path, monkeypatch):
    monkeypatch.setattr("mas.data.sandbox.confinement.unavailable", lambda: "No Landlock.")
    model = Scripted(executor=[{"action": "python", "code": "print(1)"}, submit(RIGHT)])
    await solve(tmp_path, model, effort="low")
    assert "- python:" not in model.seen_by("executor")
    assert "no action 'python'" in last_seen(model, 1)


async def test_a_column_that_neither_resolver_nor_planner_expects_is_dropped(tmp_path):
    model = Scripted(
        TEAM,
        resolver={"restated": "Who?", "columns": ["name"]},
        planner={"steps": ["Look."], "columns": ["name"], "cites": ["T1"]},
        executor=submit("SELECT customer_id, name FROM customers WHERE city = 'Lund'"),
    )
    assert (await solve(tmp_path, model, "Who lives in Lund?", effort="high")).prediction == ["name", "Bo"]


@pytest.mark.parametrize(
    ("mean", "answer"),
    [("round(avg(amount), 2)", "153.33"), ("CAST(sum(amount) AS REAL) / count(*)", "153.33333333333334")],
)
async def test_rounding_is_kept_as_written_and_a_lossy_cast_costs_no_digits(tmp_path, mean, answer):
    model = Scripted(executor=submit(f"SELECT {mean} AS mean FROM orders WHERE state = 'paid'"))
    ran = await solve(tmp_path, model, "What is the mean paid amount, to the penny?", effort="low")
    assert ran.prediction == ["mean", answer]


async def test_a_probe_that_is_released_for_want_of_an_answer_says_that_it_was_never_submitted(tmp_path):
    model = Scripted(executor=[{"action": "sql", "code": "FROM orders LIMIT 2"}, Always("Hm.")])
    ran = await solve(tmp_path, model, solo=True)
    assert ran.status == "best_effort"
    assert "never submitted" in ran.trace["doubts"][0]


async def test_a_malformed_reply_is_repaired_and_prose_around_a_good_one_is_ignored(tmp_path):
    good = f'Sure!\n```json\n{{"action": "submit", "code": "{RIGHT}"}}\n```'
    model = Scripted(executor=["", {"action": "answer"}, good])
    ran = await solve(tmp_path, model, effort="low")
    assert "no action 'answer'" in last_seen(model, 2)
    assert ran.prediction == ["revenue", "460"]


async def test_repairs_are_bounded_and_the_task_fails_with_the_cause(tmp_path):
    model = Scripted(executor="I cannot.")
    ran = await solve(tmp_path, model, solo=True)
    assert len(model.prompts["executor"]) == 3
    assert ran.status == "failed"
    assert ran.trace["reason"].startswith("the model gave no usable reply: it takes no action")


async def test_helpers_that_talk_nonsense_do_not_cost_the_answer(tmp_path):
    helpers = ("resolver", "schema", "domain", "planner", "result_critic", "reporter")
    ran = await solve(tmp_path, Scripted(TEAM, **dict.fromkeys(helpers, "Hm.")), effort="high")
    assert (ran.status, ran.trace["final_summary"]) == ("approved", "revenue = 460")


async def test_every_prompt_fits_a_small_window_however_much_there_is_to_say(tmp_path):
    header = ",".join(f"measure_of_revenue_{n}" for n in range(60))
    files = {f"sheet_{n}.csv": f"{header}\n" + ",".join([f"text {n}"] * 60) + "\n" for n in range(8)}
    files["knowledge.md"] = "".join(
        f"- Revenue rule {n} says something at some length.\n" for n in range(800)
    )
    probes = [{"action": "sql", "code": f"SELECT * FROM sheet_{n}, orders"} for n in range(8)]
    model = Scripted(TEAM, window=4096, executor=[*probes, Always(submit(RIGHT))])
    ran = await solve(tmp_path, model, files=files, effort="high")
    sizes = [
        estimate_tokens(text_of(p)) + p.max_tokens for prompts in model.prompts.values() for p in prompts
    ]
    assert 3000 < max(sizes) <= 4096
    assert ran.prediction == ["revenue", "460"]


async def test_a_prompt_that_the_server_finds_too_long_is_cut_and_sent_again(tmp_path):
    model = Scripted(executor=[Overflow("too long"), submit(RIGHT)])
    ran = await solve(tmp_path, model, effort="low")
    first, second = map(text_of, model.prompts["executor"])
    assert len(second) < len(first)
    assert ran.status == "approved"


async def test_the_settings_of_an_analyst_shape_its_calls_and_are_journaled(tmp_path):
    own = {"model": "big", "temperature": 0.3, "max_tokens": 99, "instructions": "Think in euros."}
    model = Scripted(TEAM)
    ran = await solve(tmp_path, model, analysts={"planner": own}, effort="high")
    prompt = model.prompts["planner"][0]
    assert (prompt.model, prompt.temperature, prompt.max_tokens) == ("big", 0.3, 99)
    assert [role for role in model.prompts if "Think in euros." in model.seen_by(role)] == ["planner"]
    assert ran.records[0]["policies"]["planner"]["settings"].items() >= own.items()


async def test_an_empty_submission_after_a_failure_does_not_release_an_earlier_probe(tmp_path):
    moves = [{"action": "sql", "code": code} for code in ("FROM orders LIMIT 2", "SELECT nonsense")]
    ran = await solve(
        tmp_path, Scripted(executor=[*moves, submit(""), submit(RIGHT, thought="\ud83d")]), effort="low"
    )
    assert ran.prediction == ["revenue", "460"]
