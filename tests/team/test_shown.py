"""What the team is shown of a folder of raw files."""

import pytest

from mas.agents.prompting import knowledge
from mas.agents.prompting.sections import show_table
from mas.agents.schema.table_ranking import Index
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.load import load
from mas.messages.data import Notice
from mas.messages.payloads import SchemaSlice

FILES = {
    **{
        f"thefts/{state}.csv": f"metro,reports\n{state} City,{n}\n"
        for n, state in enumerate(("Ohio", "Utah", "Iowa"))
    },
    "cities.csv": "Rank,city\n1,Lyon\n2,Oslo\n3,Rome\n",
    "birds.csv": "Rank,habitat,wt_g\n1,marsh,10\n2,forest,20\n3,coast,30\n",
    "t7.csv": "Payments by method\n\nkind,n\ncash,4\ncard,9\n",
    "fields.csv": "column,description,unit\nhabitat,Where it breeds,\nwt_g,Mass when ringed,grams\n",
    "knowledge.md": "- reports: complaints, not convictions\n",
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    for name, content in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    with Workspace(load(folder)) as opened:
        yield opened


def grounds(workspace, question, tokens=5000):
    catalog = workspace.catalog()
    notes = knowledge.split(catalog.knowledge, catalog.tables)[1]
    data = SchemaSlice(
        question=question,
        tables=catalog.tables,
        joins=catalog.joins,
        field_notes=notes,
        join_notes=(),
        mentioned=(),
    )
    index = Index(data, question, workspace.match_values(question))
    return index.grounds(index.ranked(), tokens, notes={})


def test_a_family_is_shown_once_with_what_is_known_of_its_columns(workspace):
    shown = grounds(workspace, "How many thefts in Utah City?")
    assert {card.name for card in shown.tables} == {"thefts", "cities", "birds", "t7"}
    text = show_table(shown.tables[0])
    assert "3 tables (Iowa, Ohio, Utah)" in text
    assert "complaints, not convictions" in text
    assert {match.table for match in shown.values} == {"thefts"}


def test_ranks_are_no_join(workspace):
    assert workspace.catalog().joins == ()


def test_a_month_is_no_slip_for_another_word(workspace):
    assert workspace.match_values("How many were seen in March?") == ()


def test_a_dictionary_is_shown_as_definitions_and_helps_to_rank(workspace):
    shown = grounds(workspace, "What is the greatest mass?")
    assert "-- Mass when ringed; unit: grams" in show_table(shown.tables[0])
    assert [line.partition("(")[0] for line in shown.others] == ["fields"]


def test_a_title_helps_to_rank(workspace):
    assert grounds(workspace, "What was the commonest payment method?").tables[0].name == "t7"


def test_a_notice_of_an_older_journal_is_still_read():
    assert Notice.model_validate("a.csv: line 3 is short.").line == "a.csv: line 3 is short."
