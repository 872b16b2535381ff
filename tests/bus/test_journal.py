from contextlib import closing

import pytest

from mas.errors import JournalError
from mas.journal.file import Blobs, Journal, read_journal


@pytest.fixture
def file(tmp_path):
    with closing(Journal(tmp_path / "journal.jsonl", Blobs(tmp_path))) as journal:
        for number in range(3):
            journal.append("note", payload={"n": number, "text": "a\u2028b\n\ud800"})
    return tmp_path / "journal.jsonl"


def read(file):
    return read_journal(file, Blobs(file.parent))


def test_records_come_back_as_written_under_a_format_version(file):
    records = read(file)
    assert [record["payload"] for record in records] == [
        {"n": n, "text": "a\u2028b\n\ud800"} for n in range(3)
    ]
    assert records[0]["format"] == 1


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
        journal.append("note", payload={"n": 9})
    assert [record["payload"]["n"] for record in read(file)] == [0, 1, 9]


def test_a_large_value_is_kept_once_as_a_blob_that_cannot_be_changed_unseen(file):
    large = {"text": "x" * 100_000}
    with closing(Journal(file, Blobs(file.parent))) as journal:
        journal.append("note", payload=large)
        journal.append("note", writes={"slot": large})
    assert file.stat().st_size < 2000
    assert read(file)[-1]["writes"] == {"slot": large}
    (blob,) = (file.parent / "blobs").iterdir()
    blob.write_text("{}")
    with pytest.raises(JournalError, match="has been changed"):
        read(file)


def test_a_journal_from_a_later_version_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, closing(Journal(tmp_path / "j", Blobs(tmp_path))) as journal:
        patch.setattr("mas.journal.file.FORMAT", 2)
        journal.append("task")
    with pytest.raises(JournalError, match="upgrade mas"):
        read(tmp_path / "j")
