"""A dialect that lacks some of the SQL which the checks and analyses write, and has it respelt."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.transforms import eliminate_qualify

from mas.data.backends.server.dialect import Lexeme, ServerDialect
from mas.data.errors import DescribedError

_PARSER_FAULTS = (SqlglotError, ValueError, LookupError, AttributeError, TypeError, RecursionError)


class RespellingDialect(ServerDialect):
    """A query in the engine's own SQL runs as it was written, without its comments."""

    refused_signs: str
    """Those that have no place in a query, or that the parser and the server read differently."""
    foreign: tuple[type[exp.Expr], ...] = (exp.ILike,)
    """What sqlglot respells by itself."""

    @abstractmethod
    def _respelt(self, node: exp.Expr) -> exp.Expr | str | None:
        """What replaces a node that the engine lacks. Its children have had their turn."""

    def _has_foreign_words(self, words: Sequence[Lexeme]) -> bool:
        """For what leaves no trace in the tree."""
        return False

    def words(self, text: str) -> list[Lexeme]:
        return [part for part in self.lexemes(text) if part.kind != "space"]

    def prepared(self, text: str) -> str:
        text = self.plain_text(text)
        try:
            trees = [tree for tree in self.parser.parse(text) if tree is not None]
            if len(trees) != 1 or not isinstance(trees[0], exp.Query):
                return text
            respelt = self._written_back(trees[0], self.words(text))
        except _PARSER_FAULTS:
            return text  # the firewall will say what is wrong
        return self.plain_text(respelt) if respelt else text

    def plain_text(self, text: str) -> str:
        """Without comments, and with nothing that the checks and the server could split differently."""
        parts = list(self.lexemes(text))
        kept = []
        for part, after in zip(parts, [*parts[1:], Lexeme("", "", -1)], strict=False):
            if part.kind == "sign" and (part.text in self.refused_signs or not part.text.isprintable()):
                raise DescribedError(f"{part.text!r} is not accepted outside quotes.")
            if part.kind == "word" and any(map(str.isspace, part.text)):
                raise DescribedError("The query has a space that is not a plain one.")
            if part.kind == "number" and after.kind == "word":
                raise DescribedError("Put a space after a number, and quote a name that starts with a digit.")
            apart = part.kind == after.kind == "sign" and part.text + after.text in ("--", "//")
            kept.append(" " if part.kind == "comment" else part.text + " " * apart)
        return "".join(kept).strip()

    def sql(self, node: exp.Expr) -> str:
        return node.sql(dialect=self.parser, comments=False)

    def stacked(self, texts: Sequence[str], rows: str) -> str:
        places = " UNION ALL ".join(f"SELECT {place} AS mas_place" for place in range(len(texts)))
        cases = " ".join(f"WHEN {place} THEN {text}" for place, text in enumerate(texts))
        return (
            f"SELECT mas_place AS i, CASE mas_place {cases} END AS v FROM {rows} CROSS JOIN ({places}) AS p"
        )

    def without(self, text: str, pattern: str) -> str:
        return f"regexp_replace({text}, {pattern}, '')"

    def _written_back(self, tree: exp.Expr, words: Sequence[Lexeme]) -> str | None:
        casts = "::" in "".join(word.text if word.kind == "sign" else " " for word in words)
        pairs = {(before.text.lower(), word.text.lower()) for before, word in pairwise(words)}
        numeric = ("as", "numeric") in pairs
        changed = casts or numeric or self._has_foreign_words(words)
        holder = exp.Paren(this=tree)
        for clause in reversed(list(tree.find_all(exp.Qualify))):
            if isinstance(select := clause.parent, exp.Select):
                select.replace(_without_qualify(select.copy()))
                changed = True
        for node in reversed(list(holder.this.dfs())):
            changed |= isinstance(node, self.foreign)
            bare = node.this if isinstance(node, exp.DataType) and not node.expressions else None
            # These are meant to keep the digits. Here a bare DECIMAL has no fraction, and a FLOAT six digits.
            if (casts or numeric) and bare is exp.DType.DECIMAL:
                node.replace(exp.DataType.build("decimal(38, 10)"))
            elif (":", "float") in pairs and bare is exp.DType.FLOAT:
                node.replace(exp.DataType.build("double"))
            elif (new := self._respelt(node)) is not None:
                node.replace(exp.Var(this=new) if isinstance(new, str) else new)
                changed = True
        return self.sql(holder.this) if changed else None


def _without_qualify(select: exp.Select) -> exp.Expr:
    """sqlglot leaves DISTINCT, ORDER BY and LIMIT in the subquery, before the filter."""
    later = {name: select.args.pop(name, None) for name in ("distinct", "order", "limit", "offset")}
    aliases = {item.alias.lower(): item.this for item in select.selects if item.alias}
    outer = eliminate_qualify(select)
    for place, key in enumerate(later["order"].expressions if later["order"] else ()):
        value = key.this
        if value.is_int or (_is_bare(value) and value.name.lower() in aliases):
            continue
        if same := [item for item in select.selects if item.unalias() == value]:
            name = same[0].args.get("alias") or exp.to_identifier(same[0].alias_or_name, quoted=True)
        elif select.is_star and isinstance(value, exp.Column):
            name = value.this
        else:
            name = exp.to_identifier(f"mas_key_{place}")
            for column in [found for found in value.find_all(exp.Column) if _is_bare(found)]:
                if (meant := aliases.get(column.name.lower())) and not column.find_ancestor(exp.AggFunc):
                    column.replace(exp.paren(meant))
            select.select(exp.alias_(value, name), copy=False)
        key.set("this", exp.Column(this=name.copy()))
    for clause, content in later.items():
        outer.set(clause, content)
    return outer


def _is_bare(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.table


def percentile(node: exp.Expr) -> tuple[exp.Expr, exp.Expr] | None:
    """The share and the value of an ascending `percentile_cont(share) WITHIN GROUP (ORDER BY value)`."""
    if not (isinstance(node, exp.WithinGroup) and isinstance(node.this, exp.PercentileCont)):
        return None
    key = node.expression.expressions[0]
    return None if key.args.get("desc") or isinstance(node.parent, exp.Window) else (node.this.this, key.this)


def lexeme_pattern(*, comment: str, quotes: str, word: str) -> re.Pattern[str]:
    quoted = "|".join(f"{mark}(?:[^{mark}]|{mark}{mark})*+{mark}" for mark in quotes)
    return re.compile(
        rf"(?P<space>[ \t\n\r]+)|(?P<comment>{comment}|/\*.*?\*/)|(?P<text>'(?:[^']|'')*+')"
        rf"|(?P<quoted>{quoted})|(?P<number>0x[0-9a-fA-F]+|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)"
        rf"|(?P<word>{word})|(?P<sign>.)",
        re.ASCII | re.DOTALL,
    )
