import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mas.analysis.drivers import find_drivers
from mas.cli import main
from mas.errors import QueryError

PERIODS = ("quarter = 'Q2'", "quarter = 'Q3'")


def sales(rows=6000, seed=1):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "quarter": random.choice(["Q2", "Q3"], rows),
            "region": random.choice(["North", "South", "East", "West"], rows, p=[0.55, 0.15, 0.15, 0.15]),
            "channel": random.choice(["web", "shop", "phone"], rows),
            "plan": random.choice(["basic", "plus"], rows),
            "customer_id": random.integers(100, 160, rows),
            "amount": random.gamma(8, 10, rows),
            "cost": random.gamma(8, 6, rows),
        }
    )


def scaled(frame, where, factor):
    frame.loc[frame.eval(f"quarter == 'Q3' and {where}"), "amount"] *= factor
    return frame


def segments(found):
    return [driver.segment for driver in found.drivers]


def change(frame, where):
    totals = frame.query(where).groupby("quarter")["amount"].sum()
    return totals["Q3"] - totals["Q2"]


def test_two_causes_are_both_named_with_their_own_contributions(source):
    frame = scaled(scaled(sales(), "region == 'North' and channel == 'web'", 0.4), "region == 'East'", 0.55)
    found = find_drivers(source(sales=frame), "sum(amount)", *PERIODS)
    assert segments(found) == [{"region": "North", "channel": "web"}, {"region": "East"}]
    assert [driver.contribution for driver in found.drivers] == pytest.approx(
        [change(frame, "region == 'North' and channel == 'web'"), change(frame, "region == 'East'")]
    )
    others = "region != 'East' and not (region == 'North' and channel == 'web')"
    assert found.remainder == pytest.approx(change(frame, others))


def test_a_cause_of_three_dimensions_is_named(source):
    frame = scaled(sales(), "region == 'North' and channel == 'shop' and plan == 'plus'", 0.2)
    found = find_drivers(source(sales=frame), "avg(amount)", *PERIODS)
    assert segments(found) == [{"region": "North", "channel": "shop", "plan": "plus"}]


def test_a_column_that_only_repeats_the_period_is_no_driver(source):
    frame = scaled(sales(), "region == 'East'", 0.5)
    frame["month"] = frame["quarter"] + (frame.index % 3).astype(str)
    assert segments(find_drivers(source(sales=frame), "sum(amount)", *PERIODS)) == [{"region": "East"}]


def test_a_segment_that_is_merely_large_is_no_driver(source):
    found = find_drivers(source(sales=scaled(sales(), "amount > 0", 0.7)), "sum(amount)", *PERIODS)
    assert found.drivers == ()
    assert found.remainder == found.change < 0


def test_of_two_halves_the_one_that_moved_is_named(source):
    for plan in ("basic", "plus"):
        found = find_drivers(source(sales=scaled(sales(), f"plan == '{plan}'", 0.6)), "amount", *PERIODS)
        assert segments(found) == [{"plan": plan}]


def test_a_change_in_mix_is_told_from_a_change_in_rate(source):
    frame = sales()
    frame.loc[frame["channel"] == "phone", "amount"] *= 3
    thinned = frame[~frame.eval("quarter == 'Q3' and channel == 'phone' and customer_id < 140")]
    (mix,) = find_drivers(source(sales=thinned), "avg(amount)", *PERIODS, by=["channel", "region"]).drivers
    (rate,) = find_drivers(
        source(sales=scaled(frame, "channel == 'phone'", 0.6)), "avg(amount)", *PERIODS
    ).drivers
    assert mix.segment == rate.segment == {"channel": "phone"}
    assert mix.mix / mix.contribution > 0.9
    assert rate.rate / rate.contribution > 0.9
    assert mix.rate + mix.mix == pytest.approx(mix.contribution)


def test_a_table_of_totals_with_one_row_for_each_cell_is_explained(source):
    cells = product(["Q2", "Q3"], ["North", "South", "East"], ["web", "shop", "phone"])
    frame = pd.DataFrame(cells, columns=["quarter", "region", "channel"])
    frame["amount"] = np.where(frame["region"] == "North", 9000.0, 1000.0)
    scaled(scaled(frame, "amount > 0", 1.02), "region == 'East' and channel == 'web'", 0.9)
    (driver,) = find_drivers(source(sales=frame), "sum(amount)", *PERIODS).drivers
    assert (driver.segment, driver.significant) == ({"region": "East", "channel": "web"}, True)


def test_a_few_rows_name_the_segment_and_say_that_it_may_be_chance(source):
    rows = [("Q2", "a", 50), ("Q2", "a", 60), ("Q2", "b", 40), ("Q3", "a", 20), ("Q3", "b", 42)]
    frame = pd.DataFrame(rows, columns=["quarter", "shop", "amount"])
    (driver,) = find_drivers(source(sales=frame), "sum(amount)", *PERIODS).drivers
    assert (driver.segment, driver.contribution, driver.significant) == ({"shop": "a"}, -90, False)


def test_a_missing_value_and_a_quote_are_segments_like_any_other(source):
    frame = scaled(scaled(sales(), "region == 'West'", 0.1), "region == 'East'", 0.5)
    frame["region"] = frame["region"].replace({"West": None, "East": "L'Est {0}\"; --"})
    found = find_drivers(source(sales=frame), "sum(amount)", *PERIODS)
    assert segments(found) == [{"region": None}, {"region": "L'Est {0}\"; --"}]


def test_a_cause_in_a_table_that_is_referred_to_is_found(source):
    customers = pd.DataFrame({"customer_id": range(100, 160), "tier": ["gold", "iron", "tin"] * 20})
    frame = scaled(sales(), "customer_id % 3 == 1", 0.5)
    found = find_drivers(source(sales=frame, customers=customers), "sum(amount)", *PERIODS)
    assert segments(found) == [{"customers.tier": "gold"}]


def test_values_are_merged_where_there_are_too_many_combinations(source, monkeypatch):
    for module in ("drivers", "segments"):
        monkeypatch.setattr(f"mas.analysis.{module}.MOST_CELLS", 200)
    frame = scaled(sales(), "region == 'North' and channel == 'web'", 0.4)
    found = find_drivers(source(sales=frame), "sum(amount)", *PERIODS)
    assert segments(found) == [{"region": "North", "channel": "web"}]
    assert "so many combinations" in found.caveats[0]


def test_every_form_of_metric_has_the_value_that_the_engine_gives_it(source):
    opened = source(sales=scaled(sales(600), "region == 'North'", 0.4))
    for metric in (
        "count(*) FILTER (WHERE amount > 60)",
        "sum(amount) - sum(cost)",
        "100.0 * sum(CASE WHEN amount > 60 THEN 1 ELSE 0 END) / NULLIF(count(*), 0)",
        "1 - sum(cost) / sum(amount)",
        "avg((amount > 60)::INT)",
        "count(DISTINCT amount // 3)",
        "sum(amount) / count(DISTINCT customer_id)",
    ):
        found = find_drivers(opened, metric, *PERIODS)
        wanted = [float(opened.fetch(f"SELECT {metric} FROM sales WHERE {each}")[0][0]) for each in PERIODS]
        assert [found.before, found.after] == pytest.approx(wanted), metric
        whole, *parts = [float(row[3]) for row in opened.fetch(found.sql)]
        assert sum(parts) == pytest.approx(whole) == pytest.approx(found.change), metric


@pytest.mark.parametrize(
    ("metric", "before", "said"),
    [
        ("median(amount)", PERIODS[0], "parts that add up"),
        ("sum(amount) * sum(cost)", PERIODS[0], "parts that add up"),
        ("sum(amount); DROP TABLE sales", PERIODS[0], "not one SQL expression"),
        ("sum(amount)", "1) UNION SELECT (1", "not one SQL expression"),
        ("sum(amount)", "quarter = 'Q9'", "No row meets quarter = 'Q9'"),
        ("sum(amount)", "2024-05", "2024-05 names no column"),
        ("sum(amount)", "2024", "2024 names no column"),
        ("sum(amont)", PERIODS[0], "amount"),
        ("sum(amount)", "(SELECT count(*) FROM read_csv('/etc/passwd')) > 0", "read_csv"),
    ],
)
def test_what_cannot_be_split_is_refused_with_the_cause(source, metric, before, said):
    with pytest.raises(QueryError, match=said):
        find_drivers(source(sales=sales(200)), metric, before, PERIODS[1])


def test_a_forbidden_column_is_never_a_dimension(source):
    rules = {"house": {"tables": {"sales": {"forbidden": ["region"]}}}}
    opened = source(rules, sales=scaled(sales(), "region == 'East'", 0.2))
    assert "region" not in find_drivers(opened, "sum(amount)", *PERIODS).model_dump_json()


def test_the_command_prints_a_table_or_json(tmp_path):
    scaled(sales(), "region == 'East'", 0.3).to_csv(tmp_path / "sales.csv", index=False)
    line = ["drivers", str(tmp_path), "--table", "sales", "--metric", "avg(amount)"]
    line += ["--before", PERIODS[0], "--after", PERIODS[1]]
    assert "region = East" in CliRunner().invoke(main, line).stdout
    said = json.loads(CliRunner().invoke(main, [*line, "--json"]).stdout)
    assert said["drivers"][0]["segment"] == {"region": "East"}
    assert said["drivers"][0]["contribution"] == pytest.approx(said["after"] - said["before"], rel=0.15)


def test_a_cut_in_price_is_found_though_the_sum_is_too_noisy_to_show_it(source):
    random = np.random.default_rng(4)
    frame = pd.DataFrame({"period": random.integers(0, 2, 600), "item": random.choice([*"abcd"], 600)})
    frame["amount"] = random.uniform(95, 105, 600) * np.where(
        (frame["item"] == "c") & (frame.period == 1), 0.8, 1
    )
    found = find_drivers(source(facts=frame), "sum(amount)", "period = 0", "period = 1")
    assert [driver.segment for driver in found.drivers if driver.significant] == [{"item": "c"}]
