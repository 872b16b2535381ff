import numpy as np
import pandas as pd
import pytest

from mas.analysis.leads import find_leads
from mas.journal.rows import read_rows
from mas.messages.figures import filled


def tickets(rows=1500, days=730, seed=2):
    """Nothing in it is related to anything."""
    random = np.random.default_rng(seed)
    opened = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.uniform(0, days, rows), "D").round("s")
    return pd.DataFrame(
        {
            "ticket_id": range(rows),
            "opened": opened,
            "closed": opened + pd.to_timedelta(random.gamma(4, 1, rows), "D").round("s"),
            "desk": random.choice(["alpha", "beta", "gamma", "delta"], rows),
            "site": random.choice(["Oslo", "Lund", "Bern"], rows, p=[0.7, 0.15, 0.15]),
            "status": random.choice(["done", "refused"], rows, p=[0.85, 0.15]),
            "fee": random.lognormal(4, 0.4, rows).round(2),
        }
    )


@pytest.fixture
def told(opened):
    """Each finding's kind and its sentence, filled in from its own query."""

    def of(frame, goal=""):
        data = opened(tickets=frame)
        leads = find_leads(data.catalog(), data.rows, goal)
        assert not leads.skipped

        def sentence(lead):
            result, content = data.workspace.query(lead.sql, keep=True)
            assert {lead.x, *lead.y} <= {"", *result.columns}
            return filled(lead.text, result.columns, result.types, read_rows(content, result.rows))

        return [(lead.kind, sentence(lead)) for lead in leads.found], [
            sentence(lead) for lead in leads.absent
        ]

    return of


def test_unrelated_columns_give_no_finding_and_the_nearest_tests_are_listed(told):
    found, absent = told(tickets(), "Does the time to close differ by desk?")
    assert found == []
    assert absent[0] == "The mean days from opened to closed shows no clear difference by desk."


def test_a_group_that_differs_in_a_duration_or_a_status_is_found_and_the_goal_ranks_them(told):
    frame = tickets()
    slow = frame["desk"] == "beta"
    frame.loc[slow, "closed"] += pd.Timedelta(days=3)
    frame.loc[(frame["site"] == "Bern") & (frame.index % 2 == 0), "status"] = "refused"
    mean = (frame["closed"] - frame["opened"])[slow].mean() / pd.Timedelta(days=1)
    found = [text for _, text in told(frame, "Which desk is slow?")[0]]
    assert found[0].startswith(
        f"The mean days from opened to closed is higher for desk beta: {mean:.4g} over"
    )
    assert told(frame, "Why do refusal rates vary by site?")[0][0][1].startswith(
        "The share of tickets with status refused is higher for site Bern"
    )


def test_a_duration_is_measured_despite_faulty_dates_and_a_copied_label_is_no_finding(told):
    frame = tickets(500)
    frame.loc[frame["desk"] == "beta", "closed"] += pd.Timedelta(days=20)
    frame.loc[frame.index % 9 == 0, "closed"] = frame["opened"] - pd.Timedelta(days=1)
    frame["office"] = frame["site"].where(frame.index % 8 > 0, "Oslo").where(frame.index % 11 > 0, "Lund")
    found = [text for _, text in told(frame)[0]]
    assert found[0].startswith("The mean days from opened to closed is higher for desk beta")
    assert not [text for text in found if "office" in text and "site" in text]


def test_a_second_group_that_stands_with_the_first_is_named(told):
    frame = tickets(500)
    frame.loc[frame["desk"] == "beta", "fee"] += 100
    frame.loc[frame["desk"] == "delta", "fee"] += 90
    first = told(frame)[0][0][1]
    assert ("higher for desk beta" in first, "Near it is delta" in first) == (True, True)


def test_a_word_is_not_counted_inside_a_longer_one(told):
    frame = tickets(400)
    texts = ["The printer is not functioning.", "Our printer (upstairs) is malfunctioning again"]
    frame["note"] = [f"Please reset the password of user {n % 40}" for n in frame.index]
    beta = frame.index[frame["desk"] == "beta"][:90]
    frame["desk"] = np.where(frame.index.isin(beta), "beta", frame["desk"].replace("beta", "alpha"))
    frame.loc[beta, "note"] = [texts[n % 3 == 0] for n in range(90)]
    (words,) = [text for kind, text in told(frame, "What goes on at beta?")[0] if "beta, the note" in text]
    assert '"printer" is in 100% of tickets, "functioning" in 66.7%' in words


def test_a_trend_in_one_segment_and_a_step_are_each_told_by_their_shape(told):
    frame = tickets(3000)
    progress = (frame["opened"] - frame["opened"].min()) / pd.Timedelta(days=730)
    frame["closed"] += pd.to_timedelta(np.where(frame["desk"] == "gamma", 8 * progress, 0), "D")
    frame.loc[frame["opened"] >= "2024-03-01", "fee"] *= 1.5
    found = told(frame)[0]
    assert any(kind == "trend" and "for desk gamma rose over time" in text for kind, text in found)
    assert any(kind == "change_point" and "mean fee stepped up in 2024-03" in text for kind, text in found)


def test_a_spike_a_season_and_an_extreme_value_are_found(told):
    frame = tickets(2500, days=1095)
    frame.loc[frame["opened"].dt.month == 12, "closed"] += pd.Timedelta(days=4)
    frame = pd.concat([frame, frame[frame["opened"].dt.to_period("M") == "2024-05"]], ignore_index=True)
    frame.loc[7, "fee"] = 90_000
    found = dict(reversed(told(frame)[0]))
    assert "number of tickets peaked in 2024-05" in found["spike"]
    assert "follows the month of the year" in found["seasonality"]
    assert "in Dec" in found["seasonality"]
    assert "90,000" in found["outlier"]


def test_a_goal_that_names_a_period_leads_with_both_of_its_drivers(told):
    frame = tickets(6000, days=365)
    third = frame["opened"].dt.quarter == 3
    frame.loc[third & (frame["desk"] == "alpha") & (frame["site"] == "Oslo"), "fee"] *= 0.3
    frame.loc[third & (frame["site"] == "Lund"), "fee"] *= 0.4
    kind, text = told(frame, "Why did fees fall in Q3?")[0][0]
    assert kind == "drivers"
    assert text.startswith("From Q2 2023 to Q3 2023, the total fee fell from")
    assert "desk = alpha and site = Oslo" in text
    assert "site = Lund" in text


def test_a_last_month_that_is_cut_short_is_no_fall(told):
    assert told(tickets(4000, days=372))[0] == []


@pytest.mark.parametrize("grain", ["M", "Q", "Y"])
def test_a_column_that_only_names_the_period_gives_no_finding(told, grain):
    frame = tickets()
    frame["file"] = [f"tickets of {period}.csv" for period in frame.opened.dt.to_period(grain)]
    assert told(frame)[0] == []


def test_names_and_values_stay_text(told):
    frame = tickets().rename(columns={"desk": 'a "{b}": @1', "fee": "rows"})
    frame['a "{b}": @1'] = frame['a "{b}": @1'].replace({"beta": "it's {rows}"})
    frame.loc[frame['a "{b}": @1'] == "it's {rows}", "rows"] *= 2
    assert 'is higher for a "{b}": @1 it\'s {rows}: ' in told(frame)[0][0][1]


def test_what_was_not_reached_in_time_is_said(opened):
    data = opened(tickets=tickets())
    leads = find_leads(data.catalog(), data.rows, seconds=-1)
    assert leads.skipped == ("Some tests of tickets were not made. The time for the search was up.",)


def test_a_gap_that_a_third_column_accounts_for_is_weakened_and_comes_last(opened):
    frame, random = tickets(), np.random.default_rng(3)
    frame["site"] = np.where((frame.desk == "beta") & (random.random(len(frame)) < 0.7), "Bern", frame.site)
    frame["fee"] += 60 * (frame.desk == "beta")
    data = opened(tickets=frame)
    found = find_leads(data.catalog(), data.rows, "Why do fees differ by site?").found
    checks = {lead.title: lead.check for lead in found if lead.title.startswith("The mean fee is higher")}
    assert [(title.split()[-1], check.outcome) for title, check in checks.items()] == [
        ("beta", "held"),
        ("Bern", "weakened"),
    ]
    result, content = data.workspace.query(checks["The mean fee is higher for site Bern"].sql, keep=True)
    first = dict(zip(result.columns, read_rows(content, 1)[0], strict=True))
    assert float(first["gap"]) == pytest.approx(frame.groupby(frame.site == "Bern").fee.mean().diff().iloc[1])
    assert abs(float(first["gap within"])) < 3
