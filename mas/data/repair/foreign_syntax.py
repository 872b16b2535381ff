"""Other dialects' spellings that the engine rejects, mended on the tokens since such SQL may not parse."""

import re
from collections.abc import Iterator

from sqlglot.tokenizer_core import TokenType

from mas.data.sql.dialect import DUCKDB, spoken
from mas.data.sql.quoting import quote
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Call, Fix, Script

_NOW = "current_timestamp::TIMESTAMP"
_UNITS = "year|month|week|day|hour|minute|second"
_CALLS = {
    ("charindex", 2): "instr({1}, {0})",
    ("curdate", 0): "current_date",
    ("datediff", 2): "date_diff('day', CAST({1} AS DATE), CAST({0} AS DATE))",
    ("getdate", 0): _NOW,
    ("iif", 3): "if({0}, {1}, {2})",
    ("isnull", 2): "coalesce({0}, {1})",
    ("julianday", 1): "(epoch(CAST({0} AS TIMESTAMP)) / 86400 + 2440587.5)",
    ("locate", 2): "instr({1}, {0})",
    ("nvl", 2): "coalesce({0}, {1})",
    ("total", 1): "coalesce(sum({0}), 0)",
    ("unixepoch", 1): "epoch(CAST({0} AS TIMESTAMP))",
}
_TIMES = {"date": "DATE", "datetime": "TIMESTAMP", "time": "TIME"}
_FORMATS = {"YYYY": "%Y", "MM": "%m", "DD": "%d", "HH24": "%H", "MI": "%M", "SS": "%S"}


def respelt(sql: str, tables: Tables, *, parsed: bool) -> Fix | None:
    """The first foreign spelling in a query that failed. Where it parsed, brackets are lists."""
    script = Script(sql)
    return (
        next(_names(script, {} if parsed else tables), None)
        or next(_limits(script), None)
        or (next(_calls(script), None) if spoken() is DUCKDB else None)
    )


def _names(script: Script, tables: Tables) -> Iterator[Fix]:
    strings = [range(t.start, t.end + 1) for t in script.tokens if t.token_type is TokenType.STRING]
    names = {*tables, *(column.name.lower() for table in tables.values() for column in table.columns)}

    def requoted(match: re.Match[str]) -> str:
        foreign = match[1] or match[2].lower() in names
        return (
            quote(match[1] or match[2])
            if foreign and not any(match.start() in s for s in strings)
            else match[0]
        )

    mended = re.sub(r"`([^`']+)`|(?<![\w)\]\"])\[([^\[\]']+)\]", requoted, script.text)
    if mended != script.text:
        yield Fix('Quote a name with double quotes, as in "unit price".', mended)


def _limits(script: Script) -> Iterator[Fix]:
    for i, token in enumerate(script.tokens):
        if script.kind(i + 1) is not TokenType.NUMBER:
            continue
        count = script.tokens[i + 1].text
        if token.text.upper() == "TOP" and script.kind(i - 1) in (TokenType.SELECT, TokenType.DISTINCT):
            rest = list(script.level(i))
            edits = [
                script.replace(range(i, i + 2), ""),
                script.append(range(i, rest[-1] + 1), f" LIMIT {count}"),
            ]
            simple = not any(script.kind(j) in (TokenType.UNION, TokenType.PERCENT) for j in rest)
            yield Fix(
                f"Write LIMIT {count} at the end, not TOP {count}.", script.edited(edits) if simple else None
            )
        elif (
            token.token_type is TokenType.LIMIT
            and script.kind(i + 2) is TokenType.COMMA
            and script.kind(i + 3)
        ):
            clause = f"LIMIT {script.tokens[i + 3].text} OFFSET {count}"
            yield Fix(f"Write {clause}.", script.edited([script.replace(range(i, i + 4), clause)]))


def _calls(script: Script) -> Iterator[Fix]:
    # Last first, so that an inner call is mended before the one around it.
    for call in reversed(list(script.calls())):
        after = script.kind(call.whole.stop), script.kind(call.whole.stop + 1)
        if script.kind(call.whole.start - 1) is TokenType.ALIAS or after == (
            TokenType.ALIAS,
            TokenType.L_PAREN,
        ):
            continue  # a name with its columns
        if spelling := _spelling(script, call):
            advice = f"For {script.source(call.whole)}, DuckDB has {spelling}."
            yield Fix(advice, script.edited([script.replace(call.whole, spelling)]))


def _spelling(script: Script, call: Call) -> str | None:
    name, arguments = call.name, [script.source(span) for span in call.arguments]
    if not arguments:
        return _CALLS.get((name, 0))
    if template := _CALLS.get((name, len(arguments))):
        return template.format(*(_NOW if text.lower() == "'now'" else text for text in arguments))
    first, *rest = arguments
    if name in _TIMES and (rest or name != "date" or first.lower() == "'now'"):
        moment = _moment(first, rest)
        return moment and f"CAST({moment} AS {_TIMES[name]})"
    if name == "strftime" and rest and first.startswith("'%") and (rest[1:] or rest[0].startswith("'")):
        moment = _moment(rest[0], rest[1:])
        return moment and f"strftime({moment}, {first})"
    if name == "date_format" and len(rest) == 1:
        pattern = rest[0].replace("%M", "%B").replace("%i", "%M").replace("%s", "%S").replace("%W", "%A")
        return f"strftime({first}, {pattern})"
    if name == "to_char" and len(rest) == 1 and re.fullmatch(rf"'(?:{'|'.join(_FORMATS)}|\W)+'", rest[0]):
        return f"strftime({first}, {re.sub('|'.join(_FORMATS), lambda part: _FORMATS[part[0]], rest[0])})"
    if name in ("datediff", "timestampdiff") and len(rest) == 2 and re.fullmatch(_UNITS, first.lower()):
        function = "date_diff" if name == "datediff" else "date_sub"
        return f"{function}('{first.lower()}', {rest[0]}, {rest[1]})"
    if name == "count" and rest and script.kind(call.arguments[0].start) is TokenType.DISTINCT:
        return f"count(DISTINCT ({script.source(call.arguments[0][1:])}, {', '.join(rest)}))"
    return None


def _moment(start: str, modifiers: list[str]) -> str | None:
    """SQLite's time value and its modifiers, as a timestamp."""
    moment = _NOW if start.lower() == "'now'" else f"CAST({start} AS TIMESTAMP)"
    for modifier in map(str.lower, modifiers):
        if shift := re.fullmatch(rf"'([+-]?)\s*(\d+) ({_UNITS})s?'", modifier):
            moment = f"({moment} {shift[1] or '+'} INTERVAL {shift[2]} {shift[3].upper()})"
        elif unit := re.fullmatch(r"'start of (year|month|day)'", modifier):
            moment = f"date_trunc('{unit[1]}', {moment})"
        elif modifier == "'unixepoch'":
            moment = f"to_timestamp({start})::TIMESTAMP"
        elif modifier not in ("'localtime'", "'utc'"):
            return None
    return moment
