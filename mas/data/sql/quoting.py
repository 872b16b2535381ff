"""Writing names and text into SQL, whatever characters they hold."""


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    # The parser stops at a NUL, even inside a string.
    return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0"))
