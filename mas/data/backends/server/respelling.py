"""A dialect that lacks some of the SQL which the checks and analyses write, and has it respelt."""

import re
from abc import abstractmethod
from collections.abc import Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from mas.data.backends.server.dialect import Lexeme, ServerDialect
from mas.data.errors import DescribedError

_PARSER_FAULTS = (SqlglotError, ValueError, LookupError, AttributeError, TypeError, RecursionError)


class RespellingDialect(ServerDialect):
    """A query in the engine's own SQL runs as it was written, without its comments."""

    refused_signs: str
    """Those that have no place in a query, or that the parser and the server read differently."""
    foreign: tuple[type[exp.Expr], ...] = (exp.ILike, exp.Qualify)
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
        changed = casts or self._has_foreign_words(words)
        holder = exp.Paren(this=tree)
        for node in reversed(list(tree.dfs())):
            changed |= isinstance(node, self.foreign)
            # `x::numeric` is meant to keep the fraction, which a bare DECIMAL drops here.
            if casts and isinstance(node, exp.DataType) and node.is_type("decimal") and not node.expressions:
                node.replace(exp.DataType.build("decimal(38, 10)"))
            elif (new := self._respelt(node)) is not None:
                node.replace(exp.Var(this=new) if isinstance(new, str) else new)
                changed = True
        return self.sql(holder.this) if changed else None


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
