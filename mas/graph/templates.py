"""Prompts as templates: the text that all have in common, and a named variable wherever they vary."""

import re
from collections import Counter
from collections.abc import Iterable

from rapidfuzz.distance import LCSseq

from mas.graph.names import IDS, TIMES

Pieces = list[str]
"""Literal text, with a variable between each two."""

_VARIABLE = re.compile(r"(\{\{|\}\}|\{\w+\})")
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_OF_ONE_RUN = re.compile(f"{TIMES.pattern}|{IDS.pattern}")
_LABEL = re.compile(r"(?:^|\n)#+ ([^\n]+)\n+$|([^\W\d][\w ]*)[\"']?\s*[:=]\s*[\"']?$|<(\w+)>\s*$")
_GAP = "\0"
_SHORTEST = 12
"""Less text than this between two variables is taken for coincidence, unless it is a label."""
_LONGEST = 40_000


def generalised(template: str, prompts: Iterable[str]) -> str:
    """A template that fits each of the prompts, in whatever order, and all that `template` fitted."""
    known = pieces = _parse(template) if template else None
    for prompt in sorted(prompts):
        if pieces is None:
            pieces = _masked(prompt)
        elif not _fits(pieces, prompt):
            pieces = _common(pieces, prompt)
    return template if pieces is None or pieces == known else _render(pieces)


def fits(template: str, prompt: str) -> bool:
    return _fits(_parse(template), prompt)


def _masked(prompt: str) -> Pieces:
    pieces = _OF_ONE_RUN.split(prompt[:_LONGEST])
    return [*pieces, ""] if len(prompt) > _LONGEST else pieces


def _fits(pieces: Pieces, prompt: str) -> bool:
    if len(pieces) == 1:
        return pieces[0] == prompt
    at, stop = len(pieces[0]), len(prompt) - len(pieces[-1])
    if at > stop or not prompt.startswith(pieces[0]) or not prompt.endswith(pieces[-1]):
        return False
    for piece in pieces[1:-1]:
        if (at := prompt.find(piece, at, stop)) < 0:
            return False
        at += len(piece)
    return True


def _tokens(pieces: Pieces, gap: str) -> list[str]:
    return [token for piece in pieces for token in (gap, *_TOKEN.findall(piece))][1:]


def _common(pieces: Pieces, prompt: str) -> Pieces:
    # The gaps differ from each other and from every token, so that they match nothing.
    old, new = _tokens(pieces, _GAP * 2), _tokens(_masked(prompt), _GAP * 3)
    codes: dict[str, int] = {}
    left, right = ([codes.setdefault(token, len(codes)) for token in side] for side in (old, new))
    kept = [""]
    for block in LCSseq.opcodes(left, right):
        if block.tag == "equal":
            kept[-1] += "".join(old[block.src_start : block.src_end])
        else:
            kept.append("")
    inner = [piece for piece in kept[1:-1] if len(piece.strip()) >= _SHORTEST or _LABEL.search(piece)]
    return [kept[0], *inner, kept[-1]] if len(kept) > 1 else kept


def _parse(template: str) -> Pieces:
    pieces = [""]
    for position, part in enumerate(_VARIABLE.split(template)):
        if position % 2 and part not in ("{{", "}}"):
            pieces.append("")
        else:
            pieces[-1] += part[0] if position % 2 else part
    return pieces


def _render(pieces: Pieces) -> str:
    parts = []
    used: Counter[str] = Counter()
    for piece in pieces[:-1]:
        label = _LABEL.search(piece[-80:])
        name = "_".join(re.findall(r"\w+", label[label.lastindex or 0].lower())[-3:]) if label else ""
        used[name := name or "text"] += 1
        parts += [_escaped(piece), f"{{{name}}}" if used[name] == 1 else f"{{{name}_{used[name]}}}"]
    return "".join([*parts, _escaped(pieces[-1])])


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
