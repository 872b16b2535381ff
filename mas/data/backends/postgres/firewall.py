"""One read-only query, over listed tables and with allowed functions only.

Calls are found in the text as the server splits it, and names are looked up in the server's own lists,
since sqlglot renames some functions and does not see others.
"""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp

from mas.data.backends.postgres.dialect import KEYWORDS, NAME_BYTES, POSTGRES, Lexeme, lexemes
from mas.data.backends.postgres.extensions import Unlisted
from mas.data.backends.postgres.functions import Functions
from mas.data.backends.postgres.structure import Relation
from mas.data.errors import DescribedError, Restricted
from mas.data.policy.firewall import UnknownTable, check_read_only, stored_tables
from mas.data.sql.scopes import Tables, sources
from mas.data.sql.syntax import Query
from mas.words import clip

_ABOUT_THE_SERVER = re.compile(r"current_(?:user|role|catalog|schema)|(?:session_|system_)?user")
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|`?]+")
_LOOK_UPS = re.compile(r"reg(?:class|collation|namespace|oper|operator|proc|procedure|role|type)|aclitem")


@dataclass(frozen=True)
class Firewall:
    relations: Mapping[tuple[str, str], Relation]
    """By schema and own name."""
    functions: Functions
    closed_schemas: Set[str]
    existing: Set[str]
    """All that exist in the listed schemas or within reach of a bare name, whether listed or not."""
    unlisted: Unlisted

    def admit(self, query: Query, tables: Tables) -> tuple[str, ...]:
        """The names of the tables that an acceptable query reads."""
        check_read_only(query)
        read = {self._table(node, tables) for node in stored_tables(query)}
        self._check_words(query, tables)
        self._check_unlisted(query)
        return tuple(sorted(read))

    def _table(self, node: exp.Table, tables: Tables) -> str:
        *qualifier, name = [POSTGRES.key(part) for part in node.parts] or [""]
        table = tables.get(name.lower())
        if not qualifier and table and table.name == name:
            return name
        if relation := self.relations.get((".".join(qualifier), name)):
            # Under another name it would slip past the rules, which know it by the team's.
            if relation.table.name != name:
                raise DescribedError(
                    f"For {relation.table.source}, write {POSTGRES.spell(relation.table.name)}."
                )
            return name
        unlisted = name in self.existing and (qualifier or not table)
        if unlisted or name.startswith("pg_") or self.closed_schemas & set(qualifier):
            raise Restricted(
                f"{clip('.'.join([*qualifier, name]), 80)} is not among the tables that may be read."
            )
        raise UnknownTable(node)

    def _check_words(self, query: Query, tables: Tables) -> None:
        blank = Lexeme("", "", -1)
        words = [blank, blank, *(part for part in lexemes(query.text) if part.kind != "space"), blank]
        nodes = {node.meta.get("start"): node for node in query.tree.find_all(exp.Identifier)}
        for far, before, word, after in zip(words, words[1:], words[2:], words[3:], strict=False):
            if not word.name:
                continue
            # The server cuts a long name short.
            name = word.name.encode()[:NAME_BYTES].decode(errors="ignore")
            dotted = before.text == "."
            user = node.parent if (node := nodes.get(word.start)) else None
            keyword = word.kind == "word" and not dotted and before.name != "as"
            if keyword and (name == "table" or (name == "operator" and after.text == "(")):
                raise DescribedError(f"{name.upper()} is not accepted. Write a plain SELECT.")
            if (keyword and _ABOUT_THE_SERVER.fullmatch(name)) or _LOOK_UPS.fullmatch(name.lstrip("_")):
                raise Restricted(f"{name} tells about the server, not the data.")
            if after.text == "." and name in self.closed_schemas and not isinstance(user, exp.Column):
                self._check_schema(name, words[words.index(word) + 2 :])
            if not node and self._may_be_a_table(before, name, after):
                raise Restricted(f"{clip(name, 80)} is not among the tables that may be read here.")
            if after.text == "(":
                # `t(a, b)` names columns.
                if dotted or not _names_columns(user, before):
                    self._check_call(far.name if dotted else "", name)
            elif dotted and name in self.functions.unary and not _is_column(user, node, tables):
                raise _refused(name)

    def _check_unlisted(self, query: Query) -> None:
        parts = list(lexemes(query.text))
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

    def _may_be_a_table(self, before: Lexeme, name: str, after: Lexeme) -> bool:
        """For a name that is missing from the tree, which drops some arguments of some functions."""
        placed = before.name in ("from", "join", "only") or before.text in (",", "(", ".")
        other = after.text == "(" or after.kind == "text" or after.name == "from"
        return placed and name in self.existing and not other

    def _check_schema(self, schema: str, following: Sequence[Lexeme]) -> None:
        if (schema, following[0].name) not in self.functions.allowed and schema != "pg_catalog":
            raise Restricted(f"the schema {schema} is not listed.")

    def _check_call(self, schema: str, name: str) -> None:
        if (schema, name) not in self.functions.allowed if schema else name in self.functions.refused:
            raise _refused(f"{schema}.{name}" if schema else name)


def _refused(function: str) -> Restricted:
    return Restricted(f"{clip(function, 80)}() is not among the functions that may be called.")


def _names_columns(user: exp.Expr | None, before: Lexeme) -> bool:
    """Only after AS or WITH, or after a comma between steps, where no grammar has a call."""
    return isinstance(user, exp.TableAlias) and (before.name == "as" or isinstance(user.parent, exp.CTE))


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
