"""The chart of an answer. Code picks one, and a model may refine it."""

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import Section, show_rows
from mas.agents.prompting.structured_reply import Reply, ask
from mas.agents.reporter.contrast import Rows
from mas.messages.charts import Chart, Form, chart_faults, choose_chart, form_named
from mas.messages.figures import unbacked
from mas.words import clip

CHARTED_ROWS = 500
JOB = """The person asked for a chart of this answer. Code has drafted one, and will draw it. Give only the \
fields that should change, to follow their wishes or to be clearer. Write titles in their language, and put \
no figure in one."""


class Refinement(Reply):
    form: Form | None = None
    x: str | None = None
    """the column of labels or times"""
    y: tuple[str, ...] | None = None
    """the columns of amounts"""
    series: str | None = None
    """a column whose values each get a colour; empty for none"""
    title: str | None = None
    x_title: str | None = None
    y_title: str | None = None
    x_unit: str | None = None
    y_unit: str | None = None
    """only if the question or the query states it: a currency sign, a word such as days, % where 15 means
    15%, or fraction where 0.15 does"""
    highlight: tuple[str, ...] | None = None
    """values of the series, or else of x, that the person asked about"""


async def chart_for(
    turn: Turn, policy: Policy, asked: str, question: str, code: str, table: Rows
) -> Chart | None:
    """`asked` is in the person's own words, and `question` as it stands alone."""
    shape = table.columns, table.types, table.first
    draft = choose_chart(*shape, form=form_named(asked), code=code)
    if not (draft and policy.consults(conflict=True)) or policy.private:
        return draft

    def refined(reply: Refinement) -> Chart:
        given = reply.model_dump(exclude_none=True) | ({"series": None} if reply.series == "" else {})
        # Other columns need other titles.
        base = choose_chart(
            *shape, x=reply.x or draft.x, y=reply.y or (), form=reply.form or draft.form, code=code
        )
        return (base or draft).model_copy(update=given)

    def check(reply: Refinement) -> str | None:
        chart = refined(reply)
        words = " ".join((chart.title, chart.x_title, chart.y_title, chart.x_unit, chart.y_unit))
        backing = [
            asked,
            question,
            code,
            *table.columns,
            str(table.total),
            *(row[0] or "" for row in table.first),
        ]
        if typed := unbacked(words, backing):
            return f"leave {typed[0]} out of the titles"
        return " ".join(chart_faults(chart, *shape)).rstrip(".") or None

    sections = [
        Section("Question", asked if asked == question else f"{asked}\nThat is: {question}"),
        Section("The query", clip(code, 1500), 3),
        Section("The answer", show_rows(table.columns, table.first[:10], table.total, 1000), 2),
        Section("The draft", draft.model_dump_json(exclude_defaults=True)),
    ]
    reply = await ask(turn, policy, JOB, sections, Refinement, check=check, repairs=1)
    return refined(reply) if reply else draft
