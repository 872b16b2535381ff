"""Which reader a file goes to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from mas.data.documents.content import Content, Picture
from mas.data.documents.extras import missing
from mas.encoding import decode
from mas.errors import DataError

_SUFFIXES = {
    "markdown": ".md .markdown .txt .text",
    "html": ".html .htm .xhtml",
    "docx": ".docx",
    "pdf": ".pdf",
    "image": ".png .jpg .jpeg .webp .gif .bmp .tif .tiff .avif",
    "video": ".mp4 .m4v .mov .mkv .webm .avi .wmv .flv .mpg .mpeg .mp3 .wav .m4a .flac .ogg .opus .aac",
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
MAX_BYTES = {
    "markdown": 32 << 20,
    "html": 32 << 20,
    "docx": 256 << 20,
    "pdf": 256 << 20,
    "image": 64 << 20,
    "video": 4 << 30,
}


def kind_of(path: Path) -> Literal["text", "image", "video"] | None:
    """By suffix alone. An audio file is a video with no frames."""
    match _FORMATS.get(path.suffix.lower()):
        case None:
            return None
        case "image":
            return "image"
        case "video":
            return "video"
        case _:
            return "text"


def read(path: Path, encoding: str | None = None) -> Content:
    """Safe to call from any thread or process. Raises `DataError` for a file that cannot be read."""
    with naming(path):
        form = _FORMATS.get(path.suffix.lower())
        if form is None:
            raise DataError("its suffix is not that of a known document, image or video format")
        if form == "video" and (advice := missing("video")):
            path.stat()
            return Content(notices=(f"the recording was not read: {advice}",))
        return read_as(form, path, encoding)


def read_as(form: str, path: Path, encoding: str | None = None) -> Content:
    from mas.data.documents.cache import cached, fingerprint

    key = fingerprint(path, MAX_BYTES[form])
    content, folder = cached(
        f"{form} {encoding}", key, Content, lambda folder: _read(form, path, folder, encoding)
    )
    # What is cached holds for any file with these bytes, wherever the cache is moved.
    pictures = (Picture(each.label or path.name, folder / each.path.name) for each in content.pictures)
    return replace(content, pictures=tuple(pictures))


@contextmanager
def naming(subject: Path | str) -> Iterator[None]:
    """Every failure inside becomes a `DataError` that starts with `subject`."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{subject}: {error}") from error
    except OSError as error:
        raise DataError(f"{subject}: {error.strerror or error}") from error
    except RecursionError as error:
        raise DataError(f"{subject}: its elements are nested too deeply") from error


def _read(form: str, path: Path, folder: Path, encoding: str | None) -> Content:
    match form:
        case "markdown":
            from mas.data.documents.markdown import read_markdown

            return _read_text(read_markdown, path, encoding)
        case "html":
            from mas.data.documents.webpage import read_html

            return _read_text(read_html, path, encoding)
        case "docx":
            from mas.data.documents.word import read_docx

            return read_docx(path)
        case "pdf":
            from mas.data.documents.pdf import read_pdf

            return read_pdf(path, folder)
        case "image":
            from mas.data.documents.images import read_image

            return read_image(path, folder)
        case _:
            from mas.data.documents.video import read_video

            return read_video(path, folder)


def _read_text(reader: Callable[[str], Content], path: Path, encoding: str | None) -> Content:
    text, notices = decode(path.read_bytes(), encoding)
    if text.rstrip("\0").count("\0") > 1 + len(text) // 1000:
        raise DataError("it holds binary data, not text")
    content = reader(text)
    return replace(content, notices=(*notices, *content.notices))
