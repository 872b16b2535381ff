"""A query as text, tokens and tree, and edits that leave the rest of the text as it was written."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from mas.data.errors import DescribedError
from mas.data.sql.dialect import spoken
from mas.words import clip

MAX_QUERY_CHARS = 100_000

# sqlglot warns on stderr about statements that are about to be refused anyway.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

Node = TypeVar("Node", bound=exp.Expr)

_OPENS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE}
_CLOSES = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE}


class Unparsed(DescribedError):
    """The text is not SQL that can be checked."""


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Call(NamedTuple):
    """A function call in the text. Ranges index the tokens."""

    name: str
    whole: range
    arguments: list[range]


class Script:
    """SQL as tokens. sqlglot's tree keeps the positions of names and literals only, so edits start here."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_QUERY_CHARS:
            raise DescribedError(f"A query may have at most {MAX_QUERY_CHARS:,} characters.")
        if re.search("[\0\ud800-\udfff]", text):
            raise DescribedError("The query holds a character that is not text.")
        text = spoken().prepared(text.strip().removeprefix("\ufeff"))
        try:
            tokens = spoken().parser.tokenize(text)
        except SqlglotError:
            raise Unparsed("Syntax error: a quote or a comment is not closed.") from None
        while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
            text = text[: tokens.pop().start].rstrip()
        self.text = text
        self.tokens: list[Token] = tokens

    def kind(self, index: int) -> TokenType | None:
        return self.tokens[index].token_type if 0 <= index < len(self.tokens) else None

    def index(self, node: exp.Expr) -> int | None:
        """The token of a name, a literal or a function's name."""
        start = node.meta.get("start")
        return next((i for i, token in enumerate(self.tokens) if token.start == start), None)

    def source(self, span: range) -> str:
        return self.text[self.tokens[span[0]].start : self.tokens[span[-1]].end + 1] if span else ""

    def replace(self, span: range, text: str) -> Edit:
        return Edit(self.tokens[span[0]].start, self.tokens[span[-1]].end + 1, text)

    def append(self, span: range, text: str) -> Edit:
        end = self.tokens[span[-1]].end + 1
        return Edit(end, end, text)

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after edits that do not overlap."""
        text = self.text
        for edit in sorted(edits, reverse=True):
            text = text[: edit.start] + edit.text + text[edit.end :]
        return text

    def level(self, start: int) -> Iterator[int]:
        """The tokens from `start` to the end of the enclosing brackets, skipping what nested ones hold."""
        depth = 0
        for index in range(start, len(self.tokens)):
            depth -= self.kind(index) in _CLOSES
            if depth < 0:
                return
            if depth == 0:
                yield index
            depth += self.kind(index) in _OPENS

    def split(self, span: range) -> list[range]:
        """The parts between a span's own commas."""
        commas = [i for i in self.level(span.start) if i in span and self.kind(i) is TokenType.COMMA]
        parts = zip([span.start - 1, *commas], [*commas, span.stop], strict=True)
        return [range(before + 1, after) for before, after in parts if after > before + 1]

    def call(self, index: int) -> Call | None:
        """The call whose name is this token, if it is one."""
        if self.kind(index + 1) is not TokenType.L_PAREN or self.kind(index - 1) is TokenType.DOT:
            return None
        close = max(self.level(index + 2), default=index + 1) + 1
        if self.kind(close) is not TokenType.R_PAREN:
            return None
        name = self.source(range(index, index + 1)).lower()
        return Call(name, range(index, close + 1), self.split(range(index + 2, close)))

    def calls(self) -> Iterator[Call]:
        return filter(None, map(self.call, range(len(self.tokens))))


class Query(Script):
    """One parsed statement, which may yet be anything."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        if not self.tokens:
            raise DescribedError("The query is empty.")
        try:
            trees = [tree for tree in spoken().parser.parse(self.text) if tree is not None]
        except ParseError as error:
            if "recursion depth" in str(error)[:40]:
                raise DescribedError("The query is nested too deeply.") from None
            near = str(error.errors[0].get("highlight") or "") if error.errors else ""
            raise Unparsed(f"Syntax error near {clip(near, 60)!r}." if near else "Syntax error.") from None
        except RecursionError:
            raise DescribedError("The query is nested too deeply.") from None
        except (SqlglotError, ValueError, LookupError, AttributeError, TypeError):
            # Some of sqlglot's function builders trip over arguments that they do not expect.
            raise Unparsed("Syntax error: check the arguments of each function.") from None
        if len(trees) != 1:
            raise DescribedError("Only one query can run at a time. Use WITH to build on earlier steps.")
        self.tree: exp.Expr = trees[0]
        # In a query that starts with FROM, sqlglot hangs the joins on the first table.
        for first in list(self.tree.find_all(exp.From)):
            if isinstance(first.parent, exp.Select) and (joins := first.this.args.pop("joins", None)):
                first.parent.set("joins", [*joins, *first.parent.args.get("joins", ())])


@dataclass(frozen=True)
class Rewrite:
    sql: str
    note: str


@dataclass(frozen=True)
class Fix:
    advice: str
    sql: str | None = None
    """The query with the advice taken, where there is only one way to take it."""
    quotes_cells: bool = False


def own(node: exp.Expr, kind: type[Node]) -> list[Node]:
    """The nodes of this kind under `node`, leaving out those of nested queries."""
    nodes = node.dfs(prune=lambda inner: inner is not node and isinstance(inner, exp.Select | exp.CTE))
    return [inner for inner in nodes if isinstance(inner, kind)]


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if isinstance(condition, exp.Where | exp.Having | exp.Qualify | exp.Paren):
        return conjuncts(condition.this)
    if isinstance(condition, exp.And):
        return [*conjuncts(condition.this), *conjuncts(condition.expression)]
    return [] if condition is None else [condition]


def aggregates(node: exp.Expr) -> list[exp.Expr]:
    """The calls under `node` that collapse rows, as opposed to window functions."""

    def windowed(call: exp.Expr) -> bool:
        while isinstance(call.parent, exp.Filter | exp.IgnoreNulls) and call.arg_key == "this":
            call = call.parent
        return isinstance(call.parent, exp.Window) and call.arg_key == "this"

    return [call for call in own(node, exp.AggFunc) if not windowed(call)]


def render(node: exp.Expr) -> str:
    return node.sql(dialect=spoken().parser, comments=False)


def spell(name: str) -> str:
    """A name as a person would write it in SQL: quoted only where it must be."""
    return spoken().spell(name)


def definition(table: exp.Table) -> exp.CTE | None:
    """The WITH step that a name refers to at its place in the query."""
    if table.db or table.this is None:
        return None
    node: exp.Expr = table
    while (parent := node.parent) is not None:
        steps: list[exp.CTE] = []
        if isinstance(parent, exp.With):
            steps = parent.expressions if parent.recursive else parent.expressions[: node.index]
        elif (clause := parent.args.get("with_")) is not None and clause is not node:
            steps = clause.expressions
        for step in steps:
            if spoken().key(step.args["alias"].this) == spoken().key(table.this):
                return step
        node = parent
    return None
