import json
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mas.errors import JournalError
from mas.journal.file import Blobs, Journal, read_journal
from mas.journal.records import FORMAT, Closed, Performed
from tests.scripted import TEAM, Scripted, solve


def note(**request):
    return Performed(turn="t", agent="a", started=0, tool="Note", key="k", request=request, outcome={})


@pytest.fixture
def file(tmp_path):
    with closing(Journal(tmp_path / "journal.jsonl", Blobs(tmp_path))) as journal:
        for number in range(3):
            journal.append(note(n=number, text="a\u2028b\n\ud800"))
    return tmp_path / "journal.jsonl"


def read(file):
    return read_journal(file, Blobs(file.parent))


def test_records_come_back_as_written_under_a_format_version(file):
    records = read(file)
    assert [record.request for record in records] == [{"n": n, "text": "a\u2028b\n\ud800"} for n in range(3)]
    assert file.read_bytes().startswith(b'{"format":2,')


@pytest.mark.parametrize(
    "tamper",
    [
        lambda lines: [lines[0], lines[1].replace(b'"n":1', b'"n":7'), lines[2]],
        lambda lines: [lines[0], lines[2], lines[1]],
        lambda lines: [lines[0], lines[2]],
    ],
)
def test_an_edited_reordered_or_dropped_record_breaks_the_chain(file, tamper):
    file.write_bytes(b"".join(tamper(file.read_bytes().splitlines(keepends=True))))
    with pytest.raises(JournalError, match="line 2: the hash chain is broken"):
        read(file)


def test_writing_carries_on_past_a_torn_last_record(file):
    file.write_bytes(file.read_bytes()[:-20])
    with closing(Journal(file, Blobs(file.parent))) as journal:
        journal.append(note(n=9))
    assert [record.request["n"] for record in read(file)] == [0, 1, 9]


def test_a_large_value_is_kept_once_as_a_blob_that_cannot_be_changed_unseen(file):
    large = {"text": "x" * 100_000}
    with closing(Journal(file, Blobs(file.parent))) as journal:
        journal.append(note(**large))
        journal.append(note(slot=large))
    assert file.stat().st_size < 2000
    assert read(file)[-1].request == {"slot": large}
    (blob,) = (file.parent / "blobs").iterdir()
    blob.write_text("{}")
    with pytest.raises(JournalError, match="has been changed"):
        read(file)


def test_a_journal_from_a_later_version_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, closing(Journal(tmp_path / "j", Blobs(tmp_path))) as journal:
        patch.setattr("mas.journal.file.FORMAT", FORMAT + 1)
        journal.append(Closed())
    with pytest.raises(JournalError, match="upgrade mas"):
        read(tmp_path / "j")


_KEYS = st.sampled_from(["a", "b", "same", "0"])
_LONG = st.sampled_from(["x" * 300, "y" * 300, "\ud800" * 300, "z" * 40_000, "", None, 1, 1.0, True])
_VALUES = st.recursive(
    _LONG, lambda part: st.lists(part, max_size=3) | st.dictionaries(_KEYS, part), max_leaves=8
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.dictionaries(_KEYS, _VALUES), min_size=1, max_size=4))
def test_repeated_values_come_back_as_they_were(tmp_path_factory, requests):
    file = tmp_path_factory.mktemp("repeats") / "journal.jsonl"
    with closing(Journal(file, Blobs(file.parent))) as journal:
        for request in requests * 2:
            journal.append(note(**request))
    assert json.dumps([record.request for record in read(file)]) == json.dumps(requests * 2)


def test_no_record_refers_to_one_that_could_not_be_written(file):
    value = "x" * 40_000
    (file.parent / "blobs").write_text("in the way")
    with closing(Journal(file, Blobs(file.parent))) as journal:
        with pytest.raises(JournalError, match="cannot write"):
            journal.append(note(text=value))
        (file.parent / "blobs").unlink()
        journal.append(note(other=value))
    assert read(file)[-1].request == {"other": value}


async def test_a_brief_is_stored_once(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM), effort="high")
    brief = json.dumps(ran.messages("Assignment")[0]["payload"]["brief"])
    assert json.dumps(ran.records).count(brief) > 5
    lines = (ran.run / "task_1/journal.jsonl").read_bytes().splitlines()
    stored = [json.loads(line) for line in lines]
    briefs = [part for record in stored for part in parts(record) if part.keys() == json.loads(brief).keys()]
    assert len(briefs) == 1


def parts(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts(item)
