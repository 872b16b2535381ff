"""What a saved query or program names, and the same code with other tables."""

import ast
import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from mas.data.sql.lineage import Lineage
from mas.data.sql.quoting import quote
from mas.data.sql.syntax import Edit, Query, definition, render, spell
from mas.errors import QueryError
from mas.messages.data import Column, Table


class SavedQuery:
    def __init__(self, code: str) -> None:
        self.code = code

    def texts(self) -> set[str]:
        return {literal.name for literal in Query(self.code).tree.find_all(exp.Literal) if literal.is_string}

    def columns(self, tables: Sequence[Table]) -> list[tuple[Table, Column]]:
        tree = Query(self.code).tree
        lineage = Lineage({table.name.lower(): table for table in tables})
        used = {copy for field in lineage.fields(tree) for copy in field.copies}
        unresolved = {
            name.name.lower() for j in tree.find_all(exp.Join) for name in j.args.get("using") or ()
        }
        for column in tree.find_all(exp.Column):
            fields = lineage.resolve(column)
            used.update(copy for field in fields for copy in field.copies)
            if not fields:  # as in a PIVOT
                unresolved.add(column.name.lower())
        return [
            (table, column)
            for table in tables
            for column in table.columns
            if (table.name.lower(), column.name.lower()) in used or column.name.lower() in unresolved
        ]

    def replace(self, old: Table, new: Table) -> bool:
        query = Query(self.code)
        source = spell(new.name)
        stars = (star for star in query.tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count))
        if _extra_columns(old, new) and (any(stars) or _has_no_select_list(query)):
            source = f"({_as_before(old, new)})"
        edits: list[Edit] = []
        for table in _references(query.tree, {old.name}):
            if (index := query.index(table.this)) is None or table.db:
                return False
            alias = "" if table.alias else f" AS {query.source(range(index, index + 1))}"
            edits.append(query.replace(range(index, index + 1), source + alias))
        self.code = query.edited(edits)
        return bool(edits)

    def extend(self, old: Collection[str], members: Sequence[Table]) -> bool:
        """Gives each UNION that treats the `old` tables alike a branch for every one of `members`."""
        tree = Query(self.code).tree
        pending = _references(tree, old)
        while pending:
            first = pending[0].find_ancestor(exp.Select)
            if first is None or (union := _whole_union(first)) is None:
                return False
            branches = _branches(union)
            read = [_references(branch, old) for branch in branches]
            names = sorted(table.name.lower() for tables in read for table in tables)
            if names != sorted(name.lower() for name in old) or not all(len(tables) == 1 for tables in read):
                return False
            if len({render(_reading(branch, old, "member", bare=True)) for branch in branches}) > 1:
                return False
            made = [_reading(branches[0], old, member.name) for member in members]
            unlike = len({tuple(column.name for column in member.columns) for member in members}) > 1
            if unlike and made[0].unnest().is_star:
                union.set("by_name", True)
            # The last UNION holds any ORDER BY, LIMIT and WITH of the whole.
            left = made[0]
            for branch in made[1:-1]:
                kind = {key: union.args.get(key) for key in ("distinct", "by_name")}
                left = exp.Union(this=left, expression=branch, **kind)
            inner = {id(table) for tables in read for table in tables}
            pending = [table for table in pending if id(table) not in inner]
            union.set("this", left)
            union.set("expression", made[-1] if len(made) > 1 else _without_rows(made[0]))
        self.code = render(tree)
        return True


class SavedProgram:
    def __init__(self, code: str) -> None:
        self.code = code

    def texts(self) -> set[str]:
        texts = {str(node.value) for node in self._strings()}
        return texts | {inner for text in texts for inner in re.findall("'([^']*)'", text)}

    def columns(self, tables: Sequence[Table]) -> list[tuple[Table, Column]]:
        """Those that a string, a query or formula in one, or an attribute names."""
        texts = self.texts()
        names = texts | {
            node.attr for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Attribute)
        }
        for text in texts:
            if re.search(r"(?i)\bselect\b|[~<>=]", text):
                names.update(a or b or c for a, b, c in re.findall(r'"([^"]+)"|`([^`]+)`|(\w+)', text))
        named = {name.lower() for name in names}
        return [(table, c) for table in tables for c in table.columns if c.name.lower() in named]

    def replace(self, old: Table, new: Table) -> bool:
        """In each `table("old")`, and in each string that is a query."""
        lines, edits = self.code.encode().splitlines(keepends=True), dict[ast.expr, str]()
        for node in ast.walk(ast.parse(self.code)):
            match node:
                case ast.Call(ast.Name("table"), [ast.Constant(str(name))]) if (
                    name.lower() == old.name.lower()
                ):
                    wider = _extra_columns(old, new)
                    edits[node] = f"sql({_as_before(old, new)!r})" if wider else f"table({new.name!r})"
                case ast.Constant(str(text)) if re.search(r"(?i)\bfrom\b", text):
                    with suppress(QueryError):
                        if (query := SavedQuery(text)).replace(old, new):
                            edits[node] = repr(query.code)
        content = b"".join(lines)
        for node in sorted(edits, key=lambda node: (node.lineno, node.col_offset), reverse=True):
            start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
            end = sum(map(len, lines[: (node.end_lineno or 0) - 1])) + (node.end_col_offset or 0)
            content = content[:start] + edits[node].encode() + content[end:]
        try:
            ast.parse(content)
        except SyntaxError:  # the string was a piece of an f-string
            return False
        self.code = content.decode()
        return bool(edits) and not any(str(s.value).lower() == old.name.lower() for s in self._strings())

    def extend(self, old: Collection[str], members: Sequence[Table]) -> bool:
        """Only a list of just the `old` names can be extended, as a loop treats its items alike."""
        wanted = sorted(name.lower() for name in old)
        lists = [
            node
            for node in ast.walk(ast.parse(self.code))
            if isinstance(node, ast.List | ast.Tuple)
            and sorted(str(getattr(item, "value", "")).lower() for item in node.elts) == wanted
        ]
        mentions = sum(any(name in str(each.value).lower() for name in wanted) for each in self._strings())
        text = ast.get_source_segment(self.code, lists[0]) if len(lists) == 1 else None
        if not text or mentions > len(wanted) or re.search(r"\b(zip|enumerate)\(", self.code):
            return False
        self.code = self.code.replace(text, repr([member.name for member in members]))
        return True

    def _strings(self) -> list[ast.Constant]:
        nodes = ast.walk(ast.parse(self.code))
        return [node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


SavedCode = SavedQuery | SavedProgram


def _extra_columns(old: Table, new: Table) -> bool:
    return bool({column.name for column in new.columns} - {column.name for column in old.columns})


def _as_before(old: Table, new: Table) -> str:
    """Without the column that names each row's file, which would keep DISTINCT from merging rows."""
    kept = {column.name for column in new.columns}
    return f"SELECT {', '.join(quote(c.name) for c in old.columns if c.name in kept)} FROM {spell(new.name)}"


def _has_no_select_list(query: Query) -> bool:
    return query.kind(0) in (TokenType.FROM, TokenType.PIVOT, TokenType.UNPIVOT)


def _references(node: exp.Expr, names: Collection[str]) -> list[exp.Table]:
    wanted = {name.lower() for name in names}
    return [t for t in node.find_all(exp.Table) if t.name.lower() in wanted and definition(t) is None]


def _whole_union(branch: exp.Expr) -> exp.Union | None:
    found = None
    while isinstance(branch.parent, exp.Union | exp.Subquery) and not branch.parent.alias:
        branch = branch.parent
        found = branch if isinstance(branch, exp.Union) else found
    return found


def _branches(union: exp.Union) -> list[exp.Query]:
    """A UNION of the other kind, with or without ALL, stays one branch."""
    left = union.this
    alike = isinstance(left, exp.Union) and left.args.get("distinct") == union.args.get("distinct")
    return [*(_branches(left) if alike else [left]), union.expression]


def _reading(branch: exp.Query, old: Collection[str], name: str, *, bare: bool = False) -> exp.Query:
    """A copy that reads another table. `bare` drops the names of its outputs, which only the first needs."""
    copy = branch.copy()
    (table,) = _references(copy, old)
    for column in copy.find_all(exp.Column):
        if not table.alias and column.table.lower() == table.name.lower():
            column.set("table", exp.to_identifier(name, quoted=spell(name) != name))
    table.set("this", exp.to_identifier(name, quoted=spell(name) != name))
    for output in list(copy.unnest().expressions) if bare else ():
        output.replace(output.unalias())
    return copy


def _without_rows(branch: exp.Query) -> exp.Query:
    return exp.select("*").from_(branch.copy().subquery("mas_none")).where(exp.false())
