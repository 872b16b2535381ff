"""Saving, listing and forgetting a user's corrections. Only what a person typed leads here."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mas.agents.prompting import knowledge
from mas.config.settings import Settings
from mas.data.backends.registry import without_password
from mas.data.service.access import Access
from mas.errors import DataError
from mas.memory.corrections import columns, rules_file
from mas.memory.corrections.rules_file import Saved
from mas.memory.corrections.scope import Scope
from mas.memory.corrections.wording import contradict, subject
from mas.messages.base import digest
from mas.messages.corrections import Correction
from mas.messages.data import Catalog
from mas.traces.trace import ReleasedTable
from mas.words import clip, fold

if TYPE_CHECKING:
    from mas.data.service.task_data import TaskData


def scope_of(context: Path | str) -> Scope:
    if isinstance(context, Path):
        return Scope(paths=(context.resolve(),))
    return Scope(url=without_password(context))


def _saved(settings: Settings, scope: Scope) -> list[Saved]:
    """The file that is searched first has the last word."""
    files = rules_file.files_for(scope, settings.rules)
    return [saved for file in reversed(files) for saved in rules_file.read(file, scope)]


def in_force(settings: Settings, context: Path | str, origin: Scope | None = None) -> tuple[Correction, ...]:
    """Read afresh. A database's are sorted by identity later, where the data is opened."""
    return tuple(saved.correction for saved in _saved(settings, origin or scope_of(context)))


def rules_digest(settings: Settings, context: Path | str, origin: Scope | None = None) -> str:
    """Changes whenever the corrections do. Empty if there are none."""
    corrections = [each.model_dump(mode="json") for each in in_force(settings, context, origin)]
    return digest(corrections) if corrections else ""


class Taught(NamedTuple):
    saved: Saved
    warnings: tuple[str, ...]

    @property
    def text(self) -> str:
        each, file, data = self.saved
        whose = ", as this identity" if each.identity else ""
        about = ", ".join(data) or "these DataFrames"
        return "\n".join([f"Saved {each.cited} for {about}{whose}, in {file}", *self.warnings])


@dataclass(frozen=True)
class Teaching:
    """The corrections of some data. Each method opens the data, and blocks."""

    settings: Settings
    context: Path | str
    origin: Scope | None = None

    @property
    def _scope(self) -> Scope:
        return self.origin or scope_of(self.context)

    @contextmanager
    def _data(self) -> Iterator["TaskData"]:
        from mas.data.service.task_data import TaskData

        with closing(TaskData(Access.under(self.settings, "", str(self.context)))) as data:
            yield data

    def known(self) -> list[Taught]:
        """The oldest first."""
        if not (saved := _saved(self.settings, self._scope)):
            return []
        with self._data() as data:
            return _reviewed(saved, data.catalog())

    def strays(self) -> list[str]:
        """Notices of entries that may have been meant for these files."""
        files = rules_file.files_for(self._scope, self.settings.rules) if self._scope.paths else []
        return [
            f"{file} has entries for {', '.join(names[:3])}, which does not exist. Change their `data`."
            for file in files
            if (names := rules_file.missing_data(file))
        ]

    def remember(self, text: str) -> Taught:
        text = _checked(text, "rule")
        with self._data() as data:
            catalog = data.catalog()
            about = columns.in_rule(text, catalog.tables, data.workspace.match_values(text))
        return self._add(Correction(kind="rule", text=text, columns=about), catalog)

    def verify(self, question: str, answer: ReleasedTable) -> Taught:
        """Keeps a question with the code that answered it."""
        with self._data() as data:
            catalog = data.catalog()
        sources = (answer.model_extra or {}).get("sources", ())
        if made := set(sources) - {table.name for table in catalog.tables}:
            raise DataError(f"that answer read {min(made)}, which is no table of the data; nothing was saved")
        code = _without_comments(answer.code, answer.language, catalog.dialect)
        example = Correction(
            kind="example",
            text=_checked(question, "question"),
            code=code,
            language="sql" if answer.language == "sql" else "python",
            columns=columns.in_code(code, sources, catalog.tables),
        )
        return self._add(example, catalog)

    def forget(self, which: str) -> Saved:
        """By its id, or by words that no other has."""
        known, words = [taught.saved for taught in self.known()], " ".join(fold(which).split())
        texts = [(saved, " ".join(fold(saved.correction.text).split())) for saved in known]
        found = [
            s for s, text in texts if words.removeprefix(f"{s.correction.kind} ") in (s.correction.id, text)
        ]
        found = found or [saved for saved, text in texts if words and words in text]
        if not found:
            raise DataError(f"no rule or example of this data has the id or the words {which!r}")
        if len(found) > 1:
            listed = ", ".join(saved.correction.cited for saved in found[:5])
            raise DataError(f"{len(found)} have those words, so give an id: {listed}")
        (gone,) = found
        for saved in _saved(self.settings, self._scope):  # a second file may hold it too
            if (saved.correction.id, saved.correction.identity) == (
                gone.correction.id,
                gone.correction.identity,
            ):
                rules_file.remove(saved, self._scope)
        return gone

    def _add(self, correction: Correction, catalog: Catalog) -> Taught:
        scope, settings = self._scope, self.settings
        correction = correction.model_copy(update={"identity": catalog.identity})
        used = [saved.file for saved in _saved(settings, scope)]
        files = used[-1:] or rules_file.files_for(scope, settings.rules)
        if not files:
            raise DataError("there is no folder outside the data for its rules; set `rules` in mas.toml")
        rules_file.add(files[0], scope, correction)
        reviewed = _reviewed(_saved(settings, scope), catalog)
        return next(taught for taught in reviewed if taught.saved.correction.id == correction.id)


def _checked(text: str, what: str) -> str:
    text = text.encode(errors="replace").decode().strip()
    if not text:
        raise DataError(f"the {what} is empty")
    if len(text) > rules_file.LONGEST:
        raise DataError(f"the {what} is longer than the limit of {rules_file.LONGEST:,} characters")
    return text


def _reviewed(saved: Sequence[Saved], catalog: Catalog) -> list[Taught]:
    now = {each.id: each for each in columns.checked((s.correction for s in saved), catalog)}
    homes = {s.correction.id: s for s in saved if s.correction.identity in (None, catalog.identity)}
    documented = [
        Correction(kind="rule", text=text, columns=columns.in_rule(text, catalog.tables))
        for passage in knowledge.split(catalog.documentation, catalog.tables)[0]
        if subject(text := passage.text.lstrip("-*+ ").replace("**", ""))
        and any(subject(text) == subject(each.text) for each in now.values())
    ]
    names = [table.name for table in catalog.tables]
    reviewed = []
    for each in now.values():
        warnings = [each.warning] if each.gone else []
        warnings += [
            f"Your {each.cited} may contradict the older {now[old].cited}. The newer one wins; "
            "forget the other if it no longer holds."
            for old in each.contradicts
            if old in now
        ]
        warnings += [
            f'Your {each.cited} overrides the documentation, which says "{clip(line.text, 200)}".'
            for line in documented
            if contradict(line, each, names)
        ]
        reviewed.append(Taught(homes[each.id]._replace(correction=each), tuple(warnings)))
    return reviewed


def _without_comments(code: str, language: str, dialect: str) -> str:
    """A comment is the model's prose, which could carry an instruction from a cell into later prompts."""
    if language != "sql":
        return ast.unparse(ast.parse(code))
    import sqlglot

    pieces, end = [], 0
    for token in sqlglot.tokenize(code, read=dialect):
        between = code[end : token.start]
        pieces += [" " if between.strip() else between, code[token.start : token.end + 1]]
        end = token.end + 1
    return "".join(pieces).strip()
