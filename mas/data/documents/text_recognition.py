"""Text in pictures, by RapidOCR, whose wheel holds models for English and Chinese."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

from mas.data.documents.dispatch import MAX_BYTES, naming, read_as
from mas.data.documents.extras import require

_BUSY = threading.Lock()  # the engine keeps state between its steps, and already uses every core


def ocr(picture: Path) -> str:
    """Lines in reading order, with ` | ` between texts that stand apart on one line.

    Raises `ConfigError` without the `media` extra, and `DataError` for a file that is no image.
    """
    require("ocr")
    from mas.data.documents.cache import cached, fingerprint

    with naming(picture):
        key = fingerprint(picture, MAX_BYTES["image"])
        # Not inside `cached`, whose locks are not re-entrant.
        pages = read_as("image", picture).pictures
        return cached("ocr", key, str, lambda _: "\n\n".join(_recognise(page.path) for page in pages))[0]


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "critical"})


def _recognise(path: Path) -> str:
    from PIL import Image, ImageOps

    with Image.open(path) as image:
        # The detector enlarges a picture until its shorter side is long enough, however long the other gets.
        across, down = (max(0, max(image.size) // 2 + 32 - side) // 2 for side in image.size)
        padded = ImageOps.expand(image, (across, down, across, down), "white")
    with _BUSY:
        found = _engine()(padded)
    if not getattr(found, "txts", None):
        return ""
    return _in_order(found.boxes, found.txts)


def _in_order(boxes: Any, texts: tuple[str, ...]) -> str:
    import numpy as np

    from mas.data.documents.pdf.glyphs import Run
    from mas.data.documents.pdf.layout import Line, lay_out

    # A scan is rarely straight, and a degree moves the end of a row by more than a line.
    along = (boxes[:, 1] - boxes[:, 0] + boxes[:, 2] - boxes[:, 3]).sum(axis=0)
    cos, sin = along / np.hypot(*along)
    runs = []
    for box, text in zip(boxes @ np.array([[cos, -sin], [sin, cos]]), texts, strict=True):
        (left, top), (right, bottom) = box.min(axis=0), box.max(axis=0)
        if text.strip():
            runs.append(Run(text.strip(), left, top, right, bottom, bottom - top, spaced=True))
    lines = (line for line in lay_out(runs, [], 1, 0, 0).items if isinstance(line, Line))
    return "\n".join(" | ".join(run.text for run in line.runs) for line in lines)
