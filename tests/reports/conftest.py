import pytest

from mas.journal.file import Blobs
from mas.messages.caveats import Caveat
from mas.messages.charts import choose_chart
from mas.messages.reports import Challenge, Report, ReportFinding, Sentence, TableSize
from mas.messages.verdicts import Candidate
from mas.reports.filled import FilledReport

SHOPS = ["=1+1", "<img src=x onerror=alert(1)>", "[a](http://a.example) | $b$ \x1b[2J"]
BY_SHOP = """SELECT shop, sum(sold) AS sold, sum(sold) / sum(sum(sold)) OVER () AS part -- </code> ``` \"\"\"
FROM sales GROUP BY shop ORDER BY 2 DESC"""
BY_DAY = "SELECT day, sum(sold) AS sold FROM sales GROUP BY day ORDER BY day"


@pytest.fixture(scope="package")
def filled(tmp_path_factory):
    """A report with one of everything, on shops whose names are markup."""
    import pandas as pd

    import mas
    from mas.journal.rows import read_rows

    folder = tmp_path_factory.mktemp("report")
    data, blobs = folder / "sales.csv", Blobs(folder)
    days = pd.date_range("2024-01-01", periods=150)
    pd.DataFrame(
        [(day, shop, 1 + n + (day == days[139]) * 50) for day in days for n, shop in enumerate(SHOPS)],
        columns=["day", "shop", "sold"],
    ).to_csv(data, index=False)

    def evidence(sql):
        table = mas.query(data, sql)
        shape = {"columns": table.columns, "types": table.types}
        result = Candidate(
            language="sql",
            code=sql,
            rows=table.rows,
            signature="",
            blob=blobs.put(table._content),
            sources=("sales",),
            **shape,
        )
        return result, choose_chart(rows=read_rows(table._content, 500), **shape)

    (shops, bars), (daily, line) = evidence(BY_SHOP), evidence(BY_DAY)
    total, _ = evidence("SELECT sum(sold) AS total FROM sales")
    drawn = total.model_copy(update={"sources": ("from_a_document",), "code": "FROM from_a_document"})
    report = Report(
        goal="Who sells most?",
        title="=Sales <script>alert(1)</script>",
        conclusion=(Sentence(text="The first shop sells {part:%}.", result=shops, finding="a"),),
        next_steps=("Visit it.",),
        findings=(
            ReportFinding(
                id="a",
                title="One shop leads",
                text="{shop} sold {sold}, and {shop@2} sold {sold@2}.",
                result=shops,
                chart=bars.model_copy(update={"title": "=A1"}),
                caveats=(Caveat.measured("reading", "auditor", "if returns count", drawn),),
                challenges=(Challenge(text="Only {total} were sold.", result=total, outcome="weakened"),),
            ),
            ReportFinding(
                id="b",
                title="One day stands out",
                text="Sales peaked on {day@140}, at {sold@140}.",
                result=daily,
                chart=line,
                unsupported="the peak has moved",
            ),
        ),
        checked=(ReportFinding(id="c", title="A weekly rhythm", text="", result=daily),),
        tables=(TableSize(name="sales", rows=450),),
        tests=12,
    )
    tables = {each.blob: read_rows(blobs.get(each.blob), 500) for each in (shops, daily, total)}
    return FilledReport(
        report, tables, run=folder, status="approved", task="task_1", digest="ab" * 32, data=str(data)
    )
