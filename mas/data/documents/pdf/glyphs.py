"""What one page draws, in points from its top left corner once its text is upright."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from mas.data.documents.blocks import clean

Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""

_UNMAPPED = re.compile("[\x00-\x1f\ue000-\uf8ff\ufffd]")
_RULE_WIDTH = 2.5


@dataclass(slots=True)
class Run:
    """Text on one baseline: a word, or several joined."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    bold: bool = False
    spaced: bool = False
    """Whether the file itself has a space after it."""

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


@dataclass
class Marks:
    width: float
    height: float
    words: list[Run]
    rules: list[Box]
    sideways: str
    """Text at an angle to the rest, such as a watermark. It is kept out of the sentences it crosses."""
    scanned: bool
    illustrated: bool


class _View:
    def __init__(self, page: pdfium.PdfPage, angle: int) -> None:
        self.angle = angle
        self._page = page.get_bbox()
        left, bottom, right, top = self._page
        self.width, self.height = (right - left, top - bottom)[:: -1 if angle % 180 else 1]

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        west, south, east, north = self._page
        if self.angle == 0:
            return left - west, north - top, right - west, north - bottom
        if self.angle == 90:
            return bottom - south, left - west, top - south, right - west
        if self.angle == 180:
            return east - right, bottom - south, east - left, top - south
        return north - top, east - right, north - bottom, east - left


def marks_of(page: pdfium.PdfPage) -> Marks:
    with closing(page.get_textpage()) as text:
        count = text.count_chars()
        sample = (at for at in range(0, count, count // 40 + 1) if not raw.FPDFText_IsGenerated(text, at))
        angles = Counter(round(_pose(text, at)[0] / 90) * 90 % 360 for at in sample)
        view = _View(page, max(angles, key=angles.__getitem__, default=0))
        words, sideways = _words(text.raw, count, view)
    rules: list[Box] = []
    covered, strokes = 0.0, 0
    for item, matrix in _objects(page):
        if raw.FPDFPageObj_GetType(item) == raw.FPDF_PAGEOBJ_IMAGE:
            covered += abs(matrix.a * matrix.d - matrix.b * matrix.c) / max(view.width * view.height, 1)
        else:
            strokes += raw.FPDFPath_CountSegments(item)
            rules += _rules(item, matrix, view)
    letters = "".join(word.text for word in words)
    garbled = len(_UNMAPPED.findall(letters)) > 0.3 * len(letters) > 3
    for word in words:  # a bullet from a symbol font has no letter of its own
        word.text = clean(re.sub("^[\x7f\uf000-\uf0ff]$", "•", word.text))
    # A scan may bear a stamp or a page number in real text, and text may have been turned into outlines.
    scanned = garbled or (len(letters) < 200 and (covered > (0.3 if letters else 0) or strokes > 1000))
    words = [] if garbled else [word for word in words if word.text]
    return Marks(view.width, view.height, words, rules, sideways, scanned, 0.1 < covered < 0.9)


def _pose(text: Any, index: int) -> tuple[float, float]:
    """The angle in degrees, and the size."""
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text, index, matrix)
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    size = abs(raw.FPDFText_GetFontSize(text, index)) * scale
    return math.degrees(math.atan2(matrix.b, matrix.a)), max(size, 0.1)


def _is_bold(text: Any, index: int) -> bool:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text, index, name, len(name), None)
    return b"bold" in name.value.lower()


def _words(text: Any, count: int, view: _View) -> tuple[list[Run], str]:
    words: list[Run] = []
    sideways: list[str] = []
    word: Run | None = None
    rect = raw.FS_RECTF()
    for index in range(count):
        code = raw.FPDFText_GetUnicode(text, index)
        letter = chr(code) if code < 0x110000 else "\ufffd"
        if letter.isspace():
            if word:
                word.spaced = not raw.FPDFText_IsGenerated(text, index)
            elif sideways:
                sideways.append(" ")
            word = None
            continue
        if code in (2, 0xAD, 0xFFFE) and raw.FPDFText_IsHyphen(text, index):
            letter = "-"  # PDFium replaces a hyphen that ends a line
        raw.FPDFText_GetLooseCharBox(text, index, rect)
        left, top, right, bottom = view.box(rect.left, rect.bottom, rect.right, rect.top)
        if word and -word.size < left - word.right < 0.15 * word.size and abs(bottom - word.bottom) < 0.5:
            word.text += letter
            word.right = right
            continue
        angle, size = _pose(text, index)
        if abs((angle - view.angle + 180) % 360 - 180) > 10:
            sideways.append(letter)
            word = None
        else:
            word = Run(letter, left, top, right, bottom, size, _is_bold(text, index))
            words.append(word)
    for word in words:
        if not word.text.isascii():  # rare hanzi and emoji arrive as two halves
            word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return words, " ".join("".join(sideways).split())


def _objects(page: pdfium.PdfPage) -> Iterator[tuple[Any, pdfium.PdfMatrix]]:
    """Paths and images, each with the matrix that places it on the page."""
    pending = [
        (raw.FPDFPage_GetObject(page, at), pdfium.PdfMatrix())
        for at in range(raw.FPDFPage_CountObjects(page))
    ]
    own = raw.FS_MATRIX()
    while pending:
        item, outer = pending.pop()
        kind = raw.FPDFPageObj_GetType(item)
        if kind in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM):
            raw.FPDFPageObj_GetMatrix(item, own)
            matrix = pdfium.PdfMatrix.from_raw(own).multiply(outer)
            if kind == raw.FPDF_PAGEOBJ_FORM:
                inside = range(raw.FPDFFormObj_CountObjects(item))
                pending += [(raw.FPDFFormObj_GetObject(item, at), matrix) for at in inside]
            else:
                yield item, matrix


def _rules(path: Any, matrix: pdfium.PdfMatrix, view: _View) -> Iterator[Box]:
    """Level and upright strokes, and filled shapes thin enough to be one."""
    fill, stroked = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroked)
    x, y = ctypes.c_float(), ctypes.c_float()
    shapes: list[list[tuple[float, float]]] = [[]]
    for at in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, at)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            shapes.append([])
        shapes[-1].append(matrix.on_point(x.value, y.value))
    if stroked.value:
        shapes = [shape[at : at + 2] for shape in shapes for at in range(len(shape) - 1)]
    for shape in filter(None, shapes):
        xs, ys = zip(*shape, strict=True)
        thin, long = sorted((max(xs) - min(xs), max(ys) - min(ys)))
        if thin <= _RULE_WIDTH < long:
            yield view.box(min(xs), min(ys), max(xs), max(ys))
