import pytest

from mas.errors import DataError
from mas.evaluation.tables import read_gold, read_prediction


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "answer.csv").write_bytes(text.encode(encoding))
        return tmp_path / "answer.csv"

    return save


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("city,total\nKöln,1.5", "utf-8"),
        ("city;total\r\nKöln;1.5\r\n\r\n\r\n", "utf-8-sig"),
        ("sep=;\ncity;total\nKöln;1.5\n", "utf-8"),
        ("city\ttotal\r\nKöln\t1.5\r\n", "utf-16"),
        ('\r"city","total; net"\r\r"Köln","1.5"\r', "utf-8"),
    ],
)
def test_gold_reads_the_same_however_a_spreadsheet_saved_it(saved, text, encoding):
    assert read_gold(saved(text, encoding)).columns == (("Köln",), ("1.5",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("city;total\nKöln;1,5\n", "line 2: '1,5' may have a decimal comma"),
        ("city,total\nKöln,1.5\n,\n", "line 3 holds only separators"),
        ("total\n1\n\n2\n", "line 3 is blank"),
        ("total\n\n", "line 2 is blank"),
        ("Totals,\ncity,total\nKöln,1.5\n", "line 1: a column has no name"),
        ("Totals\ncity,total\n", "line 2 has 2 cell"),
        ('city\n"Köln\n', "line 2 is not valid CSV"),
    ],
)
def test_doubtful_gold_is_refused_with_its_line(saved, text, cause):
    with pytest.raises(DataError, match=cause):
        read_gold(saved(text))


def test_gold_keeps_its_rows_of_nulls(saved):
    assert read_gold(saved('total\n1\n""\n')).columns == (("1", ""),)
    assert read_gold(saved("low,high\n,\n")).columns == (("",), ("",))
    assert read_gold(saved('low,high\n1,2\n"",\n')).rows == 2
    official = read_gold(saved("low,high\n1,2\n,\n"), width=2)
    assert official.rows == 2
    assert "counts as a row of nulls" in official.blemish


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a;b\n1;2\n3\n", (("1;2", "3"),)),
        ("a|b\n1\n", (("1",),)),
        ("a;b;c,d\n1,2\n", (("1",), ("2",))),
        ("setting\nsep=x\n", (("sep=x",),)),
        ("word\nx\n  \ny\n \n", (("x", "  ", "y", " "),)),
        ("sep=;\na;b\n1;2\n", (("1",), ("2",))),
    ],
)
def test_official_gold_is_plain_csv_unless_that_contradicts_its_config(saved, text, columns):
    assert read_gold(saved(text), width=len(columns)).columns == columns


def test_a_prediction_is_always_comma_separated(saved):
    assert read_prediction(saved("a;b\n1;2\n")).columns == (("1;2",),)


def test_a_cell_may_be_long_and_span_lines(saved):
    cell = "x\n\n" * 100_000
    prediction = read_prediction(saved(f'a\n"{cell}"\n'))
    assert (prediction.columns, prediction.blemish) == (((cell,),), None)
