"""What has changed in a context since an answer was saved, and whether the answer can outlive that."""

from collections.abc import Collection, Iterator

from mas.agents.prompting import knowledge
from mas.memory.corrections.wording import leaves_out
from mas.messages.data import Catalog, Table
from mas.messages.reruns import Changes, Consequence, Mismatch, SavedAnswer, TableChange
from mas.words import clip, listed, terms


def input_changes(saved: SavedAnswer, catalog: Catalog, read: Collection[str]) -> Changes:
    """`read` names the tables that the answer read, then or now."""
    old, new = saved.catalog.files, catalog.files
    # The first format kept no digests, and a database has no files.
    known = bool(old and new)
    before, now = ({table.name: table for table in side.tables} for side in (saved.catalog, catalog))
    return Changes(
        run=saved.run,
        task=saved.task,
        files_added=tuple(sorted(new.keys() - old.keys())) if known else (),
        files_changed=tuple(name for name in sorted(new) if old.get(name, new[name]) != new[name]),
        files_removed=tuple(sorted(old.keys() - new.keys())) if known else (),
        tables=tuple(
            _table_change(name, before.get(name), now.get(name))
            for name in sorted(set(read) & {*before, *now})
        ),
    )


def _table_change(name: str, old: Table | None, new: Table | None) -> TableChange:
    was, now = ([column.name for column in side.columns] if side else [] for side in (old, new))
    return TableChange(
        name=name,
        rows_before=old.rows if old else None,
        rows_after=new.rows if new else None,
        columns_added=tuple(column for column in now if was and column not in was),
        columns_removed=tuple(column for column in was if now and column not in now),
    )


def of_documents(saved: SavedAnswer, catalog: Catalog) -> Iterator[Mismatch]:
    """Only a model can read a document, so what was drawn from one holds while the documents are the same."""
    old, new = ({d.source: d.digest for d in side.documents} for side in (saved.catalog, catalog))
    added = [source for source in new if source not in old]
    altered = [source for source in old if new.get(source) != old[source]]
    drawn = {table.source for table in saved.extracted}
    rests_on = {*saved.approval.quoted, *(old if drawn - old.keys() else drawn)}
    if stale := [source for source in altered if source in drawn or (source in rests_on and source in new)]:
        state = "changed" if stale[0] in new else "gone"
        text = f"The answer needs a model: it rests on {listed(stale)}, which has {state}."
        yield Mismatch(kind="document", effect="fails", text=text)
    elif added and drawn:
        text = f"The answer needs a model: it was drawn from documents, and {listed(added)} is new."
        yield Mismatch(kind="document", effect="fails", text=text)
    elif drawn - old.keys() and saved.catalog.files != catalog.files:
        text = (
            f"The answer needs a model: it reads {saved.extracted[0].name}, which was made for the old data."
        )
        yield Mismatch(kind="document", effect="fails", text=text)
    elif "images" in drawn and not catalog.files:
        text = "The answer needs a model, to look at the images that the database now points to."
        yield Mismatch(kind="document", effect="fails", text=text)
    elif unread := [*added, *(source for source in altered if source in new)]:
        text = f"Nobody has read {listed(unread)} as it is now, since that takes a model."
        yield Mismatch(
            kind="document", effect="doubt" if rests_on else "caveat", text=text, files=tuple(unread)
        )


def lasting(
    saved: SavedAnswer, catalog: Catalog, read: Collection[str], found: Collection[Mismatch]
) -> Iterator[Mismatch]:
    """The parent's that still hold. A comparison with the parent cannot find them again."""
    members = {
        name for table in catalog.tables if table.name in read for name in (table.name, *table.members)
    }
    included = {table.source for table in catalog.tables if table.name in members}
    left_out = {table.source for table in catalog.tables} - included
    same = {name for name, digest in catalog.files.items() if saved.catalog.files.get(name) == digest}
    said = {mismatch.text for mismatch in found}
    for mismatch in saved.mismatches:
        there = left_out if mismatch.kind == "table" else same
        if mismatch.text not in said and (mismatch.kind == "period" or there.intersection(mismatch.files)):
            yield mismatch


def of_identity(saved: SavedAnswer, catalog: Catalog) -> Iterator[Mismatch]:
    if saved.catalog.identity and saved.catalog.identity != catalog.identity:
        text = "The data was read under another identity than before, which may see other rows."
        yield Mismatch(kind="table", effect="caveat", text=text)


def of_rules(
    saved: SavedAnswer, catalog: Catalog, used: Collection[tuple[str, str]], read: Collection[str]
) -> Iterator[Mismatch]:
    """The code follows the rules of its day. `used` are the columns that it names, each with its table."""
    tables = saved.catalog.tables
    old, old_notes, _ = knowledge.split(saved.approval.knowledge, tables)
    new, new_notes, _ = knowledge.split(catalog.knowledge, tables)
    was = {(note.table, note.column): note.text for note in old_notes}
    for note in new_notes:
        place = note.table, note.column
        kept = (n.text for n in new_notes if (n.table, n.column) == place)
        if place in used and not set(terms(was.get(place, ""))) <= set(terms(" ".join(kept))):
            text = f"The column {note.column} of {note.table} has changed its meaning, by knowledge.md."
            evidence = f'It was "{clip(was[place], 200)}", and is "{clip(note.text, 200)}".'
            yield Mismatch(kind="meaning", effect="fails", text=text, evidence=evidence)
            return
    # Next month's file may come without the documentation, which is then still the last word.
    then = [*(passage.text for passage in old if new), *saved.approval.rules]
    now = [*(passage.text for passage in new), *(c.text for c in catalog.corrections if c.kind == "rule")]
    subject = set(terms(" ".join([saved.question, *(column for _, column in used)])))
    near = {n for t in catalog.tables if {t.name, *t.members} & set(read) for n in (t.name, *t.members)}
    others_only = {t.name for t in catalog.tables} - near
    elsewhere = {
        rule.text
        for rule in catalog.corrections
        if rule.columns and all(column.partition(".")[0] in others_only for column in rule.columns)
    }

    def bears(rule: str) -> bool:
        """One that leaves rows out does so whatever is asked, unless they are another table's."""
        return bool(subject.intersection(terms(rule))) or (leaves_out(rule) and rule not in elsewhere)

    for rules, others, how in ((now, then, "has come in"), (then, now, "has gone")):
        stated = [terms(rule) for rule in others]
        if changed := [r for r in rules if terms(r) not in stated and bears(r)]:
            text = f"A rule that may bear on the question {how} since its code was written."
            # What was taught about one folder does not follow the answer into another.
            effect: Consequence = "caveat" if set(changed) <= set(saved.approval.rules) else "doubt"
            yield Mismatch(kind="rule", effect=effect, text=text, evidence=f'"{clip(changed[0], 300)}"')
            return
