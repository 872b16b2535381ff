"""The units that a query's columns inherit from the tables that it reads."""

from collections.abc import Mapping

from mas.journal.history import History


def declared_units(history: History | None) -> dict[str, str]:
    """By a source column's lower-case name. A name that has two units has none."""
    catalogs = (
        [loaded.value for loaded in history.performed("LoadCatalog") if loaded.value] if history else []
    )
    found: dict[str, set[str | None]] = {}
    for table in catalogs[-1]["tables"] if catalogs else ():
        for column in table["columns"]:
            found.setdefault(column["name"].lower(), set()).add(column.get("unit"))
    return {name: unit[:20] for name, units in found.items() if len(units) == 1 and (unit := units.pop())}


def units_of(sql: str, declared: Mapping[str, str]) -> dict[str, str]:
    """By output column. `declared` is by a source column's lower-case name. A product or ratio has none."""
    import sqlglot
    from sqlglot import exp

    wrappers = exp.Alias | exp.Paren | exp.Cast | exp.Round | exp.Abs | exp.Coalesce | exp.Filter | exp.Window
    keeping = wrappers | exp.Sum | exp.Avg | exp.Min | exp.Max | exp.Median
    try:
        query = sqlglot.parse_one(sql, read="duckdb")
    except sqlglot.errors.SqlglotError:
        return {}
    aliases = list(query.find_all(exp.Alias))

    def unit(node: exp.Expr, within: tuple[int, ...]) -> str:
        if isinstance(node, exp.Column):
            name = node.name.lower()
            meant = [alias for alias in aliases if alias.alias.lower() == name and id(alias) not in within]
            found = {unit(alias, within) for alias in meant} or {declared.get(name, "")}
        elif isinstance(node, exp.Add | exp.Sub):
            found = {unit(node.left, within), unit(node.right, within)}
        else:
            return unit(node.this, (*within, id(node))) if isinstance(node, keeping) else ""
        return found.pop() if len(found) == 1 else ""

    outputs = query.selects if isinstance(query, exp.Select) else []
    return {each.alias_or_name or each.sql().lower(): found for each in outputs if (found := unit(each, ()))}
