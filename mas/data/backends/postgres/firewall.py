"""One read-only query, over listed tables and with allowed functions only.

Calls are found in the text as the server splits it, and names are looked up in the server's own lists,
since sqlglot renames some functions and does not see others.
"""

import re
from collections.abc import Iterable, Sequence, Set
from itertools import pairwise

from sqlglot import exp

from mas.data.backends.postgres.dialect import KEYWORDS, NAME_BYTES, POSTGRES
from mas.data.backends.postgres.extensions import Unlisted
from mas.data.backends.postgres.functions import Functions
from mas.data.backends.server.firewall import TableFirewall, about_the_server, refused
from mas.data.backends.server.structure import Relation
from mas.data.errors import DescribedError, Restricted
from mas.data.sql.scopes import Tables, sources
from mas.data.sql.syntax import Query

_ABOUT_THE_SERVER = re.compile(r"current_(?:user|role|catalog|schema)|(?:session_|system_)?user")
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|`?]+")
_LOOK_UPS = re.compile(r"reg(?:class|collation|namespace|oper|operator|proc|procedure|role|type)|aclitem")


class Firewall(TableFirewall):
    def __init__(
        self,
        relations: Iterable[Relation],
        functions: Functions,
        unlisted: Unlisted,
        *,
        closed_schemas: Set[str],
        existing: Set[str],
    ) -> None:
        super().__init__(POSTGRES, relations, existing=existing)
        self._closed_schemas = closed_schemas
        self.functions = functions
        self.unlisted = unlisted

    def admit(self, query: Query, tables: Tables) -> tuple[str, ...]:
        read = super().admit(query, tables)
        self._check_words(query, tables)
        self._check_unlisted(query)
        return read

    def _is_closed(self, qualifier: Sequence[str]) -> bool:
        return not self._closed_schemas.isdisjoint(qualifier)

    def _is_unlisted(self, name: str, *, shadowed: bool) -> bool:
        return name.startswith("pg_") or super()._is_unlisted(name, shadowed=shadowed)

    def _check_words(self, query: Query, tables: Tables) -> None:
        for word in self._words(query):
            # The server cuts a long name short.
            name = word.word.name.encode()[:NAME_BYTES].decode(errors="ignore")
            keyword, after = word.may_be_a_keyword, word.after.text
            if keyword and (name == "table" or (name == "operator" and after == "(")):
                raise DescribedError(f"{name.upper()} is not accepted. Write a plain SELECT.")
            if (keyword and _ABOUT_THE_SERVER.fullmatch(name)) or _LOOK_UPS.fullmatch(name.lstrip("_")):
                raise about_the_server(name)
            if after == "." and name in self._closed_schemas and not isinstance(word.user, exp.Column):
                self._check_schema(name, word.beyond.name)
            self._check_dropped(word, name)
            if word.is_called:
                self._check_call(word.far.name if word.dotted else "", name)
            elif (
                word.dotted and name in self.functions.unary and not _is_column(word.user, word.node, tables)
            ):
                raise refused(name)

    def _check_unlisted(self, query: Query) -> None:
        parts = list(POSTGRES.lexemes(query.text))
        signs = "".join(part.text if part.kind == "sign" else " " for part in parts)
        # The server splits the sign of a number off the end of an operator.
        written = {form for run in _OPERATOR.findall(signs) for form in (run, run.rstrip("+-"))}
        if operators := self.unlisted.operators & written:
            raise Restricted(f"the operator {min(operators)} is in a schema that is not listed.")
        words = [part for part in parts if part.kind != "space"]
        # Outside a cast, a type stands before a literal or is called like a function.
        named = {word.name for word, after in pairwise(words) if after.kind == "text" or after.text == "("}
        named -= {name for _, name in self.functions.allowed} | KEYWORDS
        named |= {word.name for before, word in pairwise(words) if before.text == ":"}
        for kind in query.tree.find_all(exp.DataType):
            named |= {POSTGRES.key(part) for part in kind.find_all(exp.Identifier)}
        if types := self.unlisted.types & named:
            raise Restricted(f"the type {min(types)} is in a schema that is not listed.")

    def _check_schema(self, schema: str, following: str) -> None:
        if (schema, following) not in self.functions.allowed and schema != "pg_catalog":
            raise Restricted(f"the schema {schema} is not listed.")

    def _check_call(self, schema: str, name: str) -> None:
        if (schema, name) not in self.functions.allowed if schema else name in self.functions.refused:
            raise refused(f"{schema}.{name}" if schema else name)


def _is_column(user: exp.Expr | None, node: exp.Expr | None, tables: Tables) -> bool:
    """Whether `t.name` is a column whichever `t` is meant. If not, the server calls `name(t)`."""
    if isinstance(user, exp.Table):
        return True
    if not isinstance(user, exp.Column) or node is None or user.this is not node:
        return False
    name, qualifier, root = POSTGRES.key(node), user.table.lower(), user.root()
    named = {
        id(source.node): source
        for select in root.find_all(exp.Select)
        for source in sources(select, tables)
        if source.alias.lower() == qualifier
    }
    for item in root.find_all(exp.Table, exp.Subquery, exp.Lateral, exp.Unnest):
        if id(item) not in named and (item.alias_or_name.lower() == qualifier or _goes_by_its_function(item)):
            return False
    # `sources` ignores case, and takes the text 'a' for a column of that name.
    for other in root.find_all(exp.Identifier, exp.Literal):
        if other.name.lower() == name.lower() and (other.is_string or POSTGRES.key(other) != name):
            return False
    return bool(named) and all(
        any(column.name == name for column in source.table.columns)
        if source.table
        else name.lower() in source.columns
        for source in named.values()
    )


def _goes_by_its_function(item: exp.Expr) -> bool:
    """Without an alias, a function in FROM takes a name that the server chooses."""
    if isinstance(item, exp.Unnest):
        return not item.alias and isinstance(item.parent, exp.From | exp.Join | exp.Subquery)
    return not item.alias and not isinstance(item, exp.Subquery) and not isinstance(item.this, exp.Identifier)
