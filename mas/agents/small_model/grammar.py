"""A GBNF grammar for queries with real columns and joins only, and no value that the evidence lacks."""

import json
from collections.abc import Iterable, Sequence

from mas.agents.prompting.sections import identifier, show_join
from mas.messages.data import Join
from mas.messages.findings import TableCard

_RULES = r"""
root ::= query | "SELECT (" subquery ")" operator "(" subquery ");"
query ::= "SELECT " "DISTINCT "? item (", " item){0,5} from where? group? (order limit?)? ";"
item ::= expression (" AS " name)?
name ::= [a-z] [a-z0-9_]{0,30}
from ::= " FROM " table join{0,4}
where ::= " WHERE " condition
group ::= " GROUP BY " key (", " key){0,3} (" HAVING " aggregate comparison number)?
key ::= column | part
order ::= " ORDER BY " (expression | name) (" DESC" | " ASC")?
limit ::= " LIMIT " whole
expression ::= term (operator term){0,2}
operator ::= " / " | " * " | " - " | " + "
term ::= key | aggregate | number | "(" subquery ")" | "(" key operator key ")"
aggregate ::= ("COUNT(*)" | "COUNT(" "DISTINCT "? column ")" | reducer "(" measure ")") filter?
reducer ::= "SUM" | "AVG" | "MIN" | "MAX"
measure ::= column (operator column)?
filter ::= " FILTER (WHERE " simple ")"
subquery ::= "SELECT " (column | "COUNT(*)" | reducer "(" column ")") from (" WHERE " simple)?
condition ::= test ((" AND " | " OR ") test){0,3}
simple ::= plain (" AND " plain)?
plain ::= key comparison value | column (" IS " "NOT "? "NULL" | " BETWEEN " value " AND " value | wording)
test ::= plain | key comparison (column | "(" subquery ")") | column " NOT"? " IN (" subquery ")"
comparison ::= " = " | " != " | " > " | " >= " | " < " | " <= "
"""
_DATE = '[0-9]{4} "-" [0-9]{2} "-" [0-9]{2}'
_WITH_TEXT = {
    "value": r""" number | "'" text "'" | "TRUE" | "FALSE" """,
    "wording": r""" " NOT"? (" ILIKE '" "%"? text "%"? "'" | " IN ('" text "'" (", '" text "'"){1,4} ")") """,
}


def grammar(
    tables: Sequence[TableCard], joins: Sequence[Join], texts: Iterable[str], numbers: Iterable[str]
) -> str:
    columns = {f"{identifier(t.name)}.{identifier(c.name)}": c.type for t in tables for c in t.columns}
    columns |= {identifier(c.name): c.type for t in tables for c in t.columns}
    links = [
        f" JOIN {identifier(table)} ON {' = '.join(show_join(join).split(' = ')[::step])}"
        for join in joins
        for table in (join.table, join.to_table)
        for step in (1, -1)
    ]
    dates = [name for name, kind in columns.items() if kind.startswith(("DATE", "TIMESTAMP"))]
    numbers = list(numbers)
    rules = {
        "table": _any(identifier(table.name) for table in tables),
        "join": _any(links or [""]),
        "column": _any(columns),
        "number": _any(["0", "1", "100", *numbers]),
        "whole": _any(["1", *filter(str.isdigit, numbers)]),
        "part": f'"EXTRACT(" ("YEAR" | "MONTH") " FROM " ({_any(dates)}) ")"' if dates else "column",
    }
    words = [_any(text.replace("'", "''") for text in texts), _DATE if dates else ""]
    if any(words):
        rules |= {"text": " | ".join(filter(None, words)), **_WITH_TEXT}
    else:
        rules |= {"value": 'number | "TRUE" | "FALSE"', "wording": '" IS NULL"'}
    return _RULES + "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())


def _any(choices: Iterable[str]) -> str:
    return " | ".join(json.dumps(choice, ensure_ascii=False) for choice in dict.fromkeys(choices))
