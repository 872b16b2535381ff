import json

import lxml.etree
import pytest
from click.testing import CliRunner

import mas
from mas.cli import main
from mas.messages.charts import Chart, asks_for_chart, chart_faults, choose_chart
from mas.reports.plot import plot_of
from mas.reports.units import units_of
from tests.scripted import TEAM, Scripted, asks_for, submit, text_of, write_task
from tests.serving import serving

TEXT, REAL, WHOLE = "VARCHAR", "DOUBLE", "BIGINT"
MONTHS = [f"2024-{n:02}-01" for n in range(1, 9)]


def table(**columns):
    """Each column is its type, and then its cells."""
    cells = [[None if cell is None else str(cell) for cell in column[1:]] for column in columns.values()]
    return list(columns), [column[0] for column in columns.values()], list(zip(*cells, strict=True))


def words(shape, tmp_path, **fields):
    mas.Table.of(*shape).chart(**fields).save(tmp_path / "c.svg")
    picture = lxml.etree.parse(tmp_path / "c.svg")
    assert not picture.xpath("//*[local-name() = 'image' or local-name() = 'a' or local-name() = 'script']")
    return [" ".join(text.itertext()) for text in picture.iter("{*}text")]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (table(shop=[TEXT, "a", "b"], n=[WHOLE, 9, 8], pay=[REAL, 1, 2]), ("bar", "shop", ("pay",), None)),
        (table(month=["DATE", *MONTHS], sold=[WHOLE, *range(8)]), ("line", "month", ("sold",), None)),
        (table(year=[WHOLE, 2020, 2021], sold=[WHOLE, 1, 2]), ("bar", "year", ("sold",), None)),
        (table(shop_id=[WHOLE, 7, 3], sold=[WHOLE, 1, 2]), ("bar", "shop_id", ("sold",), None)),
        (
            table(shop=[TEXT, *"abababab"], month=["DATE", *sorted(MONTHS[:4] * 2)], sold=[WHOLE, *range(8)]),
            ("line", "month", ("sold",), "shop"),
        ),
        (
            table(shop=[TEXT, "a", "b"], before=[REAL, 5, 6], after=[REAL, 7, 8], share=[REAL, 0.1, 0.9]),
            ("bar", "shop", ("before", "after"), None),
        ),
        (table(cost=[REAL, 3.5, 1, 2], life=[REAL, 1, 2, 3]), ("scatter", "cost", ("life",), None)),
        (table(wait=[REAL, *range(30)]), ("histogram", "wait", (), None)),
        (table(total=[REAL, 5]), None),
        (table(name=[TEXT, "a", "b"], city=[TEXT, "c", "d"]), None),
        (table(shop=[TEXT, "a", "a"], sold=[WHOLE, 1, 2]), None),
    ],
)
def test_the_form_fits_the_result(shape, expected):
    chart = choose_chart(*shape)
    assert (chart and (chart.form, chart.x, chart.y, chart.series)) == expected


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"x": "http://a.example/x.csv"}, "does not name one column"),
        ({"x": "change", "y": ("shop",)}, "holds no numbers"),
        ({"form": "line"}, "needs times or numbers"),
        ({"form": "pie"}, "cannot be negative"),
        ({"highlight": ("c",)}, "must be a value"),
    ],
)
def test_a_chart_that_would_misdraw_its_result_has_a_fault(fields, fault):
    shape = table(shop=[TEXT, "a", "b"], change=[REAL, 1, -2])
    chart = Chart(form="bar", x="shop", y=("change",))
    assert chart_faults(chart, *shape) == []
    assert fault in " ".join(chart_faults(chart.model_copy(update=fields), *shape))


def test_a_request_for_a_chart_is_told_from_a_question_about_plots():
    asking = [
        "plot that by month",
        "Plot this and save a PNG",
        "Show sales as a pie chart",
        "Can you graph it?",
    ]
    other = [
        "Which plot yields most?",
        "Plot sizes above 3 acres",
        "Top chart position by artist",
        "Trees in a plot",
    ]
    assert [asks_for_chart(question) for question in asking + other] == [True] * 4 + [False] * 4


def test_titles_and_ticks_carry_their_units(tmp_path):
    money = words(table(month=["DATE", *MONTHS], net_usd=[REAL, *range(0, 8_000_000, 1_000_000)]), tmp_path)
    assert {"Net by month", "$2M", "Jan 2024"} <= set(money)
    shares = table(shop=[TEXT, "a", "b"], late_rate=[REAL, 0.125, 0.5])
    assert {"12.5%", "50%"} <= set(words(shares, tmp_path))
    assert {"Late rate (days)", "0.125"} <= set(words(shares, tmp_path, y_unit="days"))


@pytest.mark.parametrize("form", ["bar", "stacked_bar", "line", "area", "scatter"])
def test_names_stay_text_in_a_picture(tmp_path, form):
    names = ["<a href='x'>", "constructor", "__proto__", "'+1+'\x00\\"]
    columns = {"a.b[0]": [WHOLE, *[1] * 4, *[2] * 4], "s": [TEXT, *names * 2], "y'": [REAL, *range(8)]}
    fields = {"form": form, "x": "a.b[0]", "y": "y'", "series": "s", "title": "</text>", "y_unit": "'+x+'"}
    assert {*names[:3], "'+1+'\\x00\\", "</text>"} <= set(words(table(**columns), tmp_path, **fields))


def test_a_plot_orders_time_and_says_what_it_leaves_out():
    def plot(shape):
        return plot_of(choose_chart(*shape), *shape, len(shape[2]))

    late_first = plot(table(month=["DATE", None, *MONTHS[::-1]], sold=[WHOLE, *range(9)]))
    assert [(point.label, point.y) for point in late_first.points[:2]] == [("2024-01", 8), ("2024-02", 7)]
    assert late_first.notes == ("Not shown: 1 row(s) with no month.",)
    many = plot(table(shop=[TEXT, *(f"s{n}" for n in range(40))], sold=[WHOLE, *range(40)]))
    assert (len(many.points), many.notes) == (25, ("The first 25 of 40 values.",))
    assert [point.y for point in plot(table(wait=[WHOLE, *range(25)])).points] == [5] * 5 + [None]


def test_a_question_that_asks_for_a_chart_gets_a_checked_and_journaled_one(tmp_path, monkeypatch):
    def reports(prompt):
        if not asks_for(prompt, "y_unit"):
            return {"summary": "Most is paid."}
        return (
            {"title": "Takings by state", "y_unit": "€"}
            if "cannot be used" in text_of(prompt)
            else {"x": "url"}
        )

    monkeypatch.chdir(tmp_path)
    data = str(write_task(tmp_path / "tasks/task_1") / "context")
    by_state = submit("SELECT state, sum(amount) AS amount FROM orders GROUP BY 1 ORDER BY 1")
    said = "Amount by state?\n/save plain.svg\nplot that as a pie chart\n/save pie.svg"
    with serving(Scripted(TEAM, executor=by_state, reporter=reports)) as url:
        ran = CliRunner().invoke(
            main, ["ask", data, "--session", "s", "--json", "--base-url", url], input=said
        )
    first, second = (json.loads(line)["chart"] for line in ran.stdout.splitlines())
    assert (first, second["form"], second["x"], second["title"]) == (None, "pie", "state", "Takings by state")
    assert (tmp_path / second["file"]).read_bytes().startswith(b"\x89PNG")
    assert "Amount by state" in (tmp_path / "plain.svg").read_text()
    assert "paid: €460" in (tmp_path / "pie.svg").read_text()
    assert CliRunner().invoke(main, ["replay", "runs/s"]).exit_code == 0


def test_a_result_that_no_chart_fits_says_why(tmp_path):
    with pytest.raises(mas.DataError, match="no chart fits 1 row"):
        mas.Table.of(*table(total=[REAL, 5])).save(tmp_path / "c.png")
    assert not list(tmp_path.iterdir())


def test_a_rate_that_the_query_made_a_percentage_is_not_scaled_again():
    shape = table(shop=[TEXT, "a", "b"], churn_rate=[REAL, 0.8, 0.4])
    assert choose_chart(*shape, code="SELECT shop, avg(left) AS churn_rate").y_unit == "fraction"
    assert choose_chart(*shape, code="SELECT shop, 100.0 * avg(left) AS churn_rate").y_unit == ""


def test_parts_that_add_up_to_a_change_are_a_waterfall(tmp_path):
    shape = table(segment=[TEXT, "All", "a", "b"], contribution=[REAL, -5.5, -7.5, 2])
    assert choose_chart(*shape).form == "waterfall"
    assert words(shape, tmp_path, y_unit="$")[:6] == ["a", "b", "All", "-$7.50", "$2", "-$5.50"]
    assert choose_chart(*table(segment=[TEXT, "All", "a", "b"], contribution=[REAL, -5, -7, 1])).form == "bar"


def test_a_unit_passes_through_sums_but_not_through_ratios():
    sql = """WITH t AS (SELECT round(sum(price), 2) AS price, sum(price) / sum(cost) AS cost,
        count(kg) AS n FROM s)
        SELECT price AS a, cost AS b, n, max(kg) - min(kg) AS c, price - kg AS d FROM t, s"""
    assert units_of(sql, {"price": "$", "cost": "$", "kg": "kg"}) == {"a": "$", "c": "kg"}


def test_a_chart_has_the_unit_that_its_file_was_written_in(tmp_path):
    (tmp_path / "sales.csv").write_text('shop,taken\na,"£1,200.00"\nb,£35.50\n')
    with serving(
        Scripted(TEAM, executor=submit("SELECT shop, sum(taken) AS total FROM sales GROUP BY 1"))
    ) as url:
        answer = mas.ask(tmp_path / "sales.csv", "Totals?", base_url=url, effort="low", out=tmp_path / "run")
    answer.save(tmp_path / "c.svg")
    assert "£35.50" in (tmp_path / "c.svg").read_text()


def test_two_amounts_by_two_names_are_both_drawn(tmp_path):
    shape = table(
        region=[TEXT, "north", "north", "south"],
        channel=[TEXT, "web", "shop", "web"],
        q2_orders=[WHOLE, 288, 199, 251],
        q3_orders=[WHOLE, 77, 195, 240],
    )
    assert {"north / web", "Q2 orders", "Q3 orders", "288", "77"} <= set(words(shape, tmp_path))
