"""House rules for tables that hold the same rows: a family and its members."""

from collections.abc import Mapping

from mas.config.data import TableRules
from mas.data.sources import column_key
from mas.messages.data import Table


def through_families(rules: Mapping[str, TableRules], tables: Mapping[str, Table]) -> dict[str, TableRules]:
    """A family's rules hold for each member, and each member's for the family. Keys are in lower case."""
    spread = dict(rules)
    for family, table in tables.items():
        for member in map(str.lower, table.members):
            for origin, heir in ((family, member), (member, family)):
                if origin in rules and heir in tables:
                    spread[heir] = _merged(spread.get(heir, TableRules()), rules[origin], tables[heir])
    return spread


def _merged(own: TableRules, inherited: TableRules, table: Table) -> TableRules:
    def columns(*names: str) -> tuple[str, ...]:
        keys = set(map(column_key, names))
        return tuple(column.name for column in table.columns if column_key(column.name) in keys)

    forbidden = columns(*own.forbidden, *inherited.forbidden)
    return TableRules(
        required=tuple(name for name in columns(*own.required, *inherited.required) if name not in forbidden),
        forbidden=forbidden,
        ilike=columns(*own.ilike, *inherited.ilike),
        distinct_when_joined=own.distinct_when_joined or inherited.distinct_when_joined,
    )
