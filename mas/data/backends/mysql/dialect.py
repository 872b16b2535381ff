"""The SQL that MySQL and MariaDB share, with standard quoting."""

import json
from collections.abc import Sequence

from sqlglot import exp

from mas.data.backends.server.dialect import COMPARED_CHARS, Lexeme
from mas.data.backends.server.respelling import RespellingDialect, lexeme_pattern, percentile
from mas.data.errors import DescribedError
from mas.data.sql.quoting import literal
from mas.dialects import parser_of
from mas.messages.data import Row

_ALL_ROWS = 2**63 - 1
_FOREIGN_TYPES = {"varchar", "text", "int", "integer", "bigint", "smallint", "numeric", "timestamp"}
_STARTS = {
    "year": "makedate(year({0}), 1)",
    "quarter": "(makedate(year({0}), 1) + INTERVAL (quarter({0}) - 1) QUARTER)",
    "month": "(date({0}) - INTERVAL (dayofmonth({0}) - 1) DAY)",
    "week": "(date({0}) - INTERVAL (weekday({0})) DAY)",
    "day": "date({0})",
    "hour": "(date({0}) + INTERVAL (hour({0})) HOUR)",
    "minute": "(date({0}) + INTERVAL (60 * hour({0}) + minute({0})) MINUTE)",
}
_PARTS = {
    "epoch": "timestampdiff(SECOND, '1970-01-01', {0})",
    "isodow": "(weekday({0}) + 1)",
    "dow": "(dayofweek({0}) - 1)",
}
_CASTS = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT"), "CAST({} AS SIGNED)"),
    **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL", "HUGEINT"), "CAST({} AS DOUBLE)"),
    "DATE": "CAST({} AS DATE)",
    "TIMESTAMP": "CAST({} AS DATETIME(6))",
    "BOOLEAN": "({} = 'true')",
}


class MySQL(RespellingDialect):
    name = "mysql"
    title = "MySQL"
    parser = parser_of(name)
    lexeme = lexeme_pattern(
        comment=r"(?:\#|--(?=[\0- \x7f]|\Z))[^\n]*",
        quotes='"`',
        word=r"[A-Za-z_$\x80-\U0010ffff][\w$\x80-\U0010ffff]*",
    )
    keywords = frozenset(parser.generator_class.RESERVED_KEYWORDS)
    refused_signs = "@\\{}?"
    name_bytes = 64
    # The server would apply || before + and *.
    foreign = (*RespellingDialect.foreign, exp.LogicalOr, exp.LogicalAnd, exp.CountIf, exp.TryCast, exp.DPipe)
    integer_division = False
    shuffled = "crc32(v)"
    plain = "lower(v)"
    no_letter = "[[:punct:][:space:]]"

    def key(self, name: exp.Expr) -> str:
        """Tables and steps mind case where the server's files do. Columns never do."""
        return name.name if isinstance(name.parent, exp.Table | exp.TableAlias) else name.name.lower()

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} REGEXP {pattern})"

    def each_once(self, function: str, row: str, value: str) -> str:
        # Each value rides on a multiple of its row's number, so that DISTINCT tells equal values apart.
        number = f"CASE WHEN {value} IS NOT NULL THEN {row} END"
        base = f"CAST({number} AS DECIMAL(20, 0)) * 1{'0' * 25}"
        total = f"(sum(DISTINCT {base} + CAST({value} AS DECIMAL(40, 16))) - sum(DISTINCT {base}))"
        count = f"count(DISTINCT {number})"
        return {"sum": total, "avg": f"({total} / {count})", "count": count}[function]

    def sample(self, rows: str, cells: Sequence[str], share: float) -> str:
        # Numbering the rows would sort them on disk.
        return f"SELECT {', '.join(cells)} FROM {rows} WHERE rand(7) < {share:.9f}"

    def compared(self, cell: str, kind: str) -> str:
        if kind in ("BLOB", "GEOMETRY"):
            return f"concat(octet_length({cell}), ' bytes')"
        return f"left({cell}, {COMPARED_CHARS})"

    def values(self, rows: Sequence[Row], kinds: Sequence[str]) -> str:
        # The two engines spell VALUES differently. As text from the query, a cell takes on the other
        # side's collation.
        cells = (f"json_unquote(json_extract(cells, '$[{i}][0]'))" for i in range(len(kinds)))
        typed = (
            _CASTS.get(kind.partition("(")[0], "{}").format(cell)
            for cell, kind in zip(cells, kinds, strict=True)
        )
        listed = json.dumps([[[] if cell is None else [cell] for cell in row] for row in rows])
        return (
            f"SELECT {', '.join(typed)} "
            f"FROM json_table({literal(listed)}, '$[*]' COLUMNS (cells JSON PATH '$')) AS mas_values"
        )

    def _has_foreign_words(self, words: Sequence[Lexeme]) -> bool:
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            name, following = word.text.lower(), after.text.lower()
            # MariaDB would take FULL for an alias, and make an inner join.
            if name == "full" and following in ("join", "outer"):
                raise DescribedError("MySQL has no FULL JOIN. Join each table to the UNION of their keys.")
            cast = before.name == "as" and name in _FOREIGN_TYPES and following in ("(", ")")
            if cast or (name, following) in (("double", "precision"), ("distinct", "from")):
                return True
            if name == "nulls" and following in ("first", "last"):
                return True
        return False

    def _respelt(self, node: exp.Expr) -> exp.Expr | str | None:
        match node:
            case exp.RegexpLike() if not node.args.get("flag"):  # MariaDB has only the operator
                return self.matches(self.sql(node.this), self.sql(node.expression))
            case exp.DateTrunc() | exp.TimestampTrunc() if node.text("unit").lower() in _STARTS:
                return _STARTS[node.text("unit").lower()].format(self.sql(node.this))
            # Subtracting two times here subtracts their digits.
            case exp.Extract() if node.name.lower() == "epoch" and _is_difference(node.expression):
                span = node.expression.unnest()
                return f"timestampdiff(SECOND, {self.sql(span.right)}, {self.sql(span.left)})"
            case exp.Extract() if node.name.lower() in _PARTS:
                return _PARTS[node.name.lower()].format(self.sql(node.expression))
            case exp.Anonymous() if node.name.lower() == "make_date":
                year, month, day = map(self.sql, node.expressions)
                return f"(makedate({year}, 1) + INTERVAL ({month}) - 1 MONTH + INTERVAL ({day}) - 1 DAY)"
            case exp.Alias() if node.alias.lower() in self.keywords and not node.args["alias"].quoted:
                return node.copy()  # it is written back in quotes
            case exp.Ordered() if bool(node.args.get("nulls_first")) == bool(node.args.get("desc")):
                return self._with_nulls_moved(node)
            case exp.Filter():
                return _filtered(node)
            case exp.Subquery() if isinstance(node.parent, exp.From | exp.Join):
                return _derived(node)
            case exp.Select():
                return _united(node) or self._with_percentiles(node)
        return None

    def _with_nulls_moved(self, key: exp.Ordered) -> exp.Expr | str | None:
        """sqlglot respells NULLS LAST, but drops it after a column's number and in a window with a frame."""
        owner = key.parent and key.parent.parent
        if isinstance(owner, exp.Window):
            value, way = self.sql(key.this), " DESC" if key.args.get("desc") else ""
            return f"({value}) IS NULL{way}, {value}{way}"
        if not (key.this.is_int and isinstance(owner, exp.Query)):
            return None
        place = int(key.this.name)
        if not 0 < place <= len(owner.selects) or any(item.is_star for item in owner.selects[:place]):
            raise DescribedError("Write the column's name before NULLS FIRST or NULLS LAST, not its number.")
        item, named = owner.selects[place - 1], key.copy()
        named.set("this", exp.Column(this=item.args["alias"].copy()) if item.alias else item.copy())
        return named

    def _with_percentiles(self, select: exp.Select) -> exp.Expr | None:
        """Where nothing else is selected. Each is the weighted sum of the two rows around its rank."""
        found = [percentile(item.unalias()) for item in select.expressions]
        clauses = {name for name, value in select.args.items() if value}
        if not all(found) or clauses - {"expressions", "from_", "joins", "where"}:
            return None
        items = []
        for item, (share, value) in zip(select.expressions, filter(None, found), strict=True):
            v = self.sql(value)
            ranks = exp.Var(this=f"{v} AS v, row_number() OVER (ORDER BY {v}) AS r, count(*) OVER () AS n")
            rows = select.select(ranks, append=False).where(exp.Var(this=f"({v}) IS NOT NULL"))
            weight = f"greatest(0, 1 - abs(r - (1 + {self.sql(share)} * (n - 1.0))))"
            new = exp.Var(this=f"(SELECT sum(v * {weight}) FROM ({self.sql(rows)}) AS ranked)")
            items.append(exp.Alias(this=new, alias=item.args["alias"].copy()) if item.alias else new)
        return exp.Select(expressions=items)


def _is_difference(node: exp.Expr) -> bool:
    node = node.unnest()
    return isinstance(node, exp.Sub) and not isinstance(node.right.unnest(), exp.Interval)


def _filtered(node: exp.Filter) -> exp.Expr:
    call: exp.Expr = node.this.copy()
    value = call.this.expressions[0] if isinstance(call.this, exp.Distinct) else call.this
    kept = exp.Literal.number(1) if isinstance(value, exp.Star) else value.copy()
    value.replace(exp.Case(ifs=[exp.If(this=node.expression.this.copy(), true=kept)]))
    return call


def _derived(node: exp.Subquery) -> exp.Expr | None:
    """MariaDB cannot rename a subquery's columns, and ignores its ORDER BY unless it has a LIMIT."""
    query, alias = node.this, node.args.get("alias")
    unordered = isinstance(query, exp.Query) and query.args.get("order") and not query.args.get("limit")
    if not (unordered or (alias and alias.columns)):
        return None
    query = query.limit(_ALL_ROWS) if unordered else query.copy()
    if alias and alias.columns:
        step = exp.CTE(
            this=query, alias=exp.TableAlias(this=exp.to_identifier("mas_renamed"), columns=alias.columns)
        )
        query = exp.select("*").from_("mas_renamed")
        query.set("with_", exp.With(expressions=[step]))
    return exp.Subquery(this=query, alias=alias and exp.TableAlias(this=alias.this))


def _united(select: exp.Select) -> exp.Expr | None:
    """GROUPING SETS as one SELECT for each set."""
    group = select.args.get("group") or exp.Group()
    sets = group.find(exp.GroupingSets)
    if (
        not sets
        or len(list(group.iter_expressions())) > 1
        or any(map(select.args.get, ("order", "limit", "with_")))
    ):
        return None
    groupings = [
        keys.expressions if isinstance(keys, exp.Tuple) else [keys.unnest()] for keys in sets.expressions
    ]
    every = [key for keys in groupings for key in keys]
    united: exp.Expr | None = None
    for keys in groupings:
        part = select.copy()
        part.set("group", exp.Group(expressions=[key.copy() for key in keys]) if keys else None)
        for item in filter(None, [*part.expressions, part.args.get("having")]):
            for node in list(item.dfs(prune=lambda inner: isinstance(inner, exp.AggFunc) or inner in every)):
                if isinstance(node, exp.Grouping):
                    bits = "".join(str(int(key not in keys)) for key in node.expressions)
                    node.replace(exp.Literal.number(int(bits, 2)))
                elif node in every and node not in keys:
                    node.replace(exp.Null().as_(node.name) if node is item and node.name else exp.Null())
        united = exp.Union(this=united, expression=part, distinct=False) if united else part
    return united


MYSQL = MySQL()
