"""Points a query at views of its tables."""

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from mas.data.sql.syntax import Query, definition


def over_views(query: Query, views: Mapping[str, str]) -> str:
    """The query, reading a view wherever it reads the table of that name. The rest stays as written."""
    by_name = {name.lower(): view for name, view in views.items()}
    edits = []
    for node in query.tree.find_all(exp.Table):
        view = by_name.get(node.name.lower())
        if view and not definition(node) and (last := query.index(node.this)) is not None:
            first = last
            while query.kind(first - 1) is TokenType.DOT:
                first -= 2
            alias = "" if node.alias else f" AS {query.source(range(last, last + 1))}"
            edits.append(query.replace(range(first, last + 1), f"({view}){alias}"))
    return query.edited(edits)
