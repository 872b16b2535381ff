"""The part of a server's firewall that admits listed tables only."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import ClassVar, NamedTuple

from sqlglot import exp

from mas.data.backends.server.dialect import Lexeme, ServerDialect
from mas.data.backends.server.structure import Relation
from mas.data.errors import DescribedError, Restricted
from mas.data.policy.firewall import UnknownTable, check_read_only, stored_tables
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Query, definition
from mas.messages.data import Table
from mas.words import clip


class Word(NamedTuple):
    """A name in the text, with its neighbours, and its node unless the parser dropped or recast it."""

    far: Lexeme
    before: Lexeme
    word: Lexeme
    after: Lexeme
    beyond: Lexeme
    node: exp.Identifier | None

    @property
    def user(self) -> exp.Expr | None:
        return self.node.parent if self.node else None

    @property
    def dotted(self) -> bool:
        return self.before.text == "."

    @property
    def may_be_a_keyword(self) -> bool:
        return self.word.kind == "word" and not self.dotted and self.before.name != "as"

    @property
    def is_called(self) -> bool:
        """`t(a, b)` names columns after AS or WITH, or between steps, where no grammar has a call."""
        user = self.user
        defines = isinstance(user, exp.TableAlias) and (
            self.before.name == "as" or isinstance(user.parent, exp.CTE)
        )
        return self.after.text == "(" and (self.dotted or not defines)


class TableFirewall(ABC):
    def __init__(
        self,
        dialect: ServerDialect,
        relations: Iterable[Relation],
        *,
        existing: Set[str],
    ) -> None:
        """`existing` are all the names in the listed schemas or within reach of a bare name."""
        self._dialect = dialect
        self._relations = {relation.path: relation for relation in relations}
        self._existing = existing

    def admit(self, query: Query, tables: Tables) -> tuple[str, ...]:
        check_read_only(query)
        return tuple(sorted({self._table(node, tables) for node in stored_tables(query)}))

    def _is_named(self, table: Table, key: str) -> bool:
        return table.name == key

    def _path(self, written: tuple[str, ...]) -> tuple[str, ...]:
        """The full name that a qualified one stands for."""
        return written

    @abstractmethod
    def _is_closed(self, qualifier: Sequence[str]) -> bool:
        """Whether it names a schema that is not listed."""

    def _is_unlisted(self, name: str, *, shadowed: bool) -> bool:
        return name in self._existing and not shadowed

    def _table(self, node: exp.Table, tables: Tables) -> str:
        *qualifier, name = [self._dialect.key(part) for part in node.parts] or [""]
        table = tables.get(name.lower())
        if not qualifier and table and self._is_named(table, name):
            return table.name
        if relation := self._relations.get(self._path((*qualifier, name))):
            # Under another name it would slip past the rules, which know it by the team's.
            if relation.table.name != name:
                spelt = self._dialect.spell(relation.table.name)
                raise DescribedError(f"For {relation.table.source}, write {spelt}.")
            return name
        unlisted = self._is_unlisted(name, shadowed=bool(table and not qualifier))
        if unlisted or self._is_closed(qualifier):
            raise Restricted(
                f"{clip('.'.join([*qualifier, name]), 80)} is not among the tables that may be read."
            )
        raise UnknownTable(node)

    def _words(self, query: Query) -> Iterator[Word]:
        blanks = [Lexeme("", "", -1)] * 2
        parts = [
            *blanks,
            *(part for part in self._dialect.lexemes(query.text) if part.kind != "space"),
            *blanks,
        ]
        nodes = {node.meta.get("start"): node for node in query.tree.find_all(exp.Identifier)}
        for place, part in enumerate(parts):
            if part.name:
                far, before, _, after, beyond = parts[place - 2 : place + 3]
                yield Word(far, before, part, after, beyond, nodes.get(part.start))

    def _check_dropped(self, word: Word, name: str) -> None:
        """The tree lacks some arguments of some functions, and so any table that they read."""
        before, after = word.before, word.after
        placed = before.name in ("from", "join", "only") or before.text in (",", "(", ".")
        other = after.text == "(" or after.kind == "text" or after.name == "from"
        if not word.node and placed and name in self._existing and not other:
            raise Restricted(f"{clip(name, 80)} is not among the tables that may be read here.")


def refused(function: str) -> Restricted:
    return Restricted(f"{clip(function, 80)}() is not among the functions that may be called.")


def about_the_server(name: str) -> Restricted:
    return Restricted(f"{name} tells about the server, not the data.")


class ListFirewall(TableFirewall):
    """For an engine whose functions are judged by name, and where every other schema is closed."""

    server_words: ClassVar[frozenset[str]]
    """Keywords that tell about the server or the session."""

    def __init__(
        self,
        dialect: ServerDialect,
        relations: Sequence[Relation],
        *,
        existing: Set[str],
        listed: Iterable[str],
    ) -> None:
        """`listed` are the functions that the settings allow."""
        super().__init__(dialect, relations, existing={name.lower() for name in existing})
        self._listed = {name.lower() for name in listed}
        self._unlisted = self._existing - {relation.table.name.lower() for relation in relations}

    def admit(self, query: Query, tables: Tables) -> tuple[str, ...]:
        read = super().admit(query, tables)
        self._check_steps(query)
        for word in self._words(query):
            name = word.word.name.lower()
            if word.may_be_a_keyword and name == "table":
                raise DescribedError("TABLE is not accepted. Write a plain SELECT.")
            if (word.may_be_a_keyword and name in self.server_words) or name.startswith("$"):
                raise about_the_server(name)
            if word.after.text == "." and not word.node:
                raise Restricted(f"{clip(name, 80)} cannot be checked at this place.")
            self._check_dropped(word, name)
            if word.is_called and word.dotted:
                self._check_qualified_call(word, query)
            elif word.is_called and name not in self._listed:
                self._check_call(word, name)
        return read

    @abstractmethod
    def _check_call(self, word: Word, name: str) -> None:
        """For a function that is neither qualified nor listed."""

    def _check_qualified_call(self, word: Word, query: Query) -> None:
        parts: list[str] = []
        for part in reversed(list(self._dialect.lexemes(query.text[: word.after.start]))):
            if part.kind != "space":
                if len(parts) % 2 and part.text != ".":
                    break
                parts.insert(0, part.name.lower() or part.text)
        if "".join(parts) not in self._listed:
            raise refused("".join(parts))

    def _is_closed(self, qualifier: Sequence[str]) -> bool:
        schemas = {path[:-1] for path in self._relations}
        return bool(qualifier) and self._path((*qualifier, ""))[:-1] not in schemas

    def _is_unlisted(self, name: str, *, shadowed: bool) -> bool:
        return super()._is_unlisted(name.lower(), shadowed=shadowed)

    def _check_steps(self, query: Query) -> None:
        """Engines differ on where a step can be seen. Where it cannot, its name would mean the table."""
        for table in query.tree.find_all(exp.Table):
            if (step := definition(table)) is None:
                continue
            if table.name.lower() in self._unlisted:
                raise Restricted(f"{table.name} is a table that may not be read. Give the step another name.")
            if table.this.meta.get("start", 0) < step.args["alias"].this.meta.get("start", 0):
                raise DescribedError(f"Define the step {table.name} before the one that reads it.")
