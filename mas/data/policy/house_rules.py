"""House rules, checked on the syntax tree. No message quotes a value."""

from collections.abc import Iterable, Iterator, Mapping, Set

from sqlglot import exp

from mas.config.data import HouseRules, TableRules
from mas.data.errors import DescribedError
from mas.data.policy import forbidden_columns
from mas.data.policy.families import through_families
from mas.data.sql.lineage import Lineage, items, summarises
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Query, aggregates, definition, spell
from mas.errors import ConfigError
from mas.messages.data import Join, Table

_TESTS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Like, exp.SimilarTo)
_WRAPPERS = (exp.Paren, exp.Cast, exp.Trim, exp.Coalesce, exp.Collate)


class Rules:
    """The house rules as they bear on one set of tables."""

    def __init__(
        self, rules: HouseRules, tables: Iterable[Table], ungranted: Mapping[str, Set[str]] | None = None
    ) -> None:
        """`ungranted` names, by table, the columns that the source itself keeps from this reader."""
        self._whole = {table.name.lower(): table for table in tables}
        self._no_star = rules.no_select_star
        self._of = {name.lower(): own for name, own in rules.tables.items() if name.lower() in self._whole}
        for name, own in self._of.items():
            known = {column.name.lower() for column in self._whole[name].columns}
            for column in (*own.required, *own.forbidden, *own.ilike):
                if column.lower() not in known:
                    raise ConfigError(f"bad setting house.tables.{name}: the table has no column {column}")
        self._of = through_families(self._of, self._whole)
        self._hidden: dict[str, set[str]] = {}
        kept = [*((name, own.forbidden) for name, own in self._of.items()), *(ungranted or {}).items()]
        for name, columns in kept:
            for column in columns:
                self._hidden.setdefault(name.lower(), set()).add(column.lower())
        self.tables: Tables = {name: self._shown(table) for name, table in self._whole.items()}
        """Without their forbidden columns."""
        self.notices = tuple(
            f"The house rules name {name}, which is not among the tables."
            for name in (*rules.tables, *rules.preferred_views)
            if name.lower() not in self._whole
        )

    @property
    def checks_anything(self) -> bool:
        return self._no_star or any(own != TableRules() for own in self._of.values())

    def shown_joins(self, joins: Iterable[Join]) -> tuple[Join, ...]:
        return tuple(
            j for j in joins if self._shows(j.table, j.column) and self._shows(j.to_table, j.to_column)
        )

    def shows_all(self, table: str) -> bool:
        return not self._hidden.get(table.lower())

    def check_forbidden(self, query: Query) -> None:
        forbidden_columns.check(query, self.tables, self._hidden)

    def check(self, query: Query) -> None:
        """Raises a `DescribedError` that names each broken rule and how to keep it."""
        try:
            self.check_forbidden(query)
            broken = list(dict.fromkeys(self._broken(query.tree))) if self.checks_anything else []
        except RecursionError:
            raise DescribedError("The query is nested too deeply.") from None
        if broken:
            raise DescribedError("\n".join(f"House rule: {advice}" for advice in broken))

    def _shows(self, table: str, column: str) -> bool:
        return column.lower() not in self._hidden.get(table.lower(), ())

    def _shown(self, table: Table) -> Table:
        columns = tuple(column for column in table.columns if self._shows(table.name, column.name))
        return table.model_copy(update={"columns": columns})

    def _broken(self, tree: exp.Expr) -> Iterator[str]:
        lineage = Lineage(self.tables)
        for select in tree.find_all(exp.Select):
            starred = any(
                (isinstance(output, exp.Star | exp.Column | exp.Dot) and output.is_star)
                or output.find(exp.Columns)
                for output in select.expressions
            )
            if self._no_star and starred and not isinstance(select.parent, exp.Exists):
                yield "no SELECT *. Name the columns that you need."
            yield from self._distinct(lineage, select)
        for branch in _branches(tree):
            yield from self._required(lineage, branch)
        for column in tree.find_all(exp.Column):
            if _tested_against_text(column):
                yield from self._ilike(lineage, column)

    def _required(self, lineage: Lineage, branch: exp.Expr) -> Iterator[str]:
        copied = {copy for field in lineage.fields(branch) for copy in field.copies}
        for name in sorted(lineage.rows_of(branch) & self._of.keys()):
            if missing := [c for c in self._of[name].required if (name, c.lower()) not in copied]:
                yield (
                    f"a result that lists rows of {self._named(name)} must include "
                    f"{', '.join(map(spell, missing))}. Add that to the outermost SELECT, "
                    "or summarise by GROUP BY."
                )

    def _ilike(self, lineage: Lineage, column: exp.Column) -> Iterator[str]:
        for table, name in sorted(copy for field in lineage.resolve(column) for copy in field.copies):
            if table in self._of and name in map(str.lower, self._of[table].ilike):
                yield (
                    f"compare {self._named(table)}.{spell(name)} with text by ILIKE or NOT ILIKE. "
                    "For several values, join them with OR."
                )

    def _distinct(self, lineage: Lineage, select: exp.Select) -> Iterator[str]:
        read = items(select)
        user = select.find_ancestor(exp.Exists, exp.In, exp.Select)
        if len(read) < 2 or isinstance(user, exp.Exists | exp.In):
            return
        joined = {name for item in read if not _is_distinct(item) for name in lineage.rows_of(item)}
        for name in sorted(name for name in joined & self._of.keys() if self._of[name].distinct_when_joined):
            table = self._named(name)
            if not summarises(select):
                if not _is_distinct(select) and not _is_distinct(select.root()):
                    yield f"a join with {table} repeats rows. Write SELECT DISTINCT, or filter with EXISTS."
                continue
            for call in aggregates(select):
                if not isinstance(call, exp.Count) or isinstance(call.this, exp.Distinct):
                    continue
                fields = lineage.resolve(call.this) if isinstance(call.this, exp.Column) else []
                if not any(name in field.rows_of for field in fields):
                    yield (
                        f"a join with {table} repeats rows. "
                        f"Write count(DISTINCT ...) of a key, or count a column of {table} itself."
                    )

    def _named(self, table: str) -> str:
        return spell(self._whole[table].name)


def _branches(node: exp.Expr) -> list[exp.Expr]:
    """The SELECTs whose rows are the result."""
    if isinstance(node, exp.Union):
        return [*_branches(node.this), *_branches(node.expression)]
    return _branches(node.this) if isinstance(node, exp.Subquery | exp.SetOperation) else [node]


def _is_distinct(node: exp.Expr) -> bool:
    query = (definition(node) if isinstance(node, exp.Table) else None) or node
    while isinstance(query, exp.Subquery | exp.CTE):
        query = query.this
    return bool(query.args.get("distinct")) and not (isinstance(query, exp.Select) and summarises(query))


def _tested_against_text(column: exp.Expr) -> bool:
    while isinstance(column.parent, _WRAPPERS) and column.arg_key == "this":
        column = column.parent
    test = column.parent
    if isinstance(test, exp.Case) and column.arg_key == "this":
        return any(branch.this.is_string for branch in test.args["ifs"])
    others = (
        [other for other in test.iter_expressions() if other is not column]
        if isinstance(test, _TESTS)
        else []
    )
    return any(
        # The empty text has no case.
        text.is_string and text.name != ""
        for other in others
        if not other.find(exp.Column)
        for text in other.find_all(exp.Literal)
    )
