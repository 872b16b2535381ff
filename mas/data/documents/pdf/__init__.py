"""PDF: placed glyphs become lines, and lines become paragraphs and tables."""

import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pypdfium2 as pdfium

from mas.data.documents.blocks import MAX_CHARACTERS, Paragraph, assemble
from mas.data.documents.content import Content, Picture
from mas.data.documents.images import MAX_PAGES_SHOWN, MAX_SIDE, save_picture
from mas.data.documents.pdf.flow import flow
from mas.data.documents.pdf.glyphs import Marks, marks_of
from mas.data.documents.pdf.headers_footers import drop_furniture
from mas.data.documents.pdf.layout import Page, lay_out
from mas.data.documents.pdf.ruled import ruled_tables
from mas.errors import DataError

MAX_PAGES = 5000

_PDFIUM = threading.Lock()  # the library allows one call at a time in a process, even on different files


def read_pdf(path: Path, folder: Path) -> Content:
    pages: list[Page] = []
    pictures: list[Picture] = []
    unread, illustrated = [], []
    sideways: dict[str, None] = {}
    size = 0
    with _PDFIUM:
        try:
            with closing(pdfium.PdfDocument(path)) as document:
                if len(document) > MAX_PAGES:
                    raise DataError(f"it has {len(document):,} pages, and the limit is {MAX_PAGES:,}")
                for number in range(1, len(document) + 1):
                    with closing(document[number - 1]) as page:
                        marks = marks_of(page)
                        if not marks.scanned:
                            illustrated += [number] if marks.illustrated else []
                        elif len(pictures) < MAX_PAGES_SHOWN:
                            pictures.append(_picture(page, number, folder))
                        else:
                            unread.append(number)
                    if (size := size + sum(len(word.text) for word in marks.words)) > MAX_CHARACTERS:
                        raise DataError(f"its text is longer than the limit of {MAX_CHARACTERS:,} characters")
                    sideways[marks.sideways] = None
                    pages.append(_page(marks, number))
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise DataError("it is encrypted; save it without a password") from error
            raise DataError(f"it is damaged, or not a PDF file ({error})") from error
    notices = []
    if unread:
        notices.append(f"{len(unread)} scanned page(s) past the limit were not read, from page {unread[0]}")
    if illustrated:
        notices.append(f"images on {len(illustrated)} page(s) were not read, from page {illustrated[0]}")
    drop_furniture(pages)
    content = assemble([*flow(pages), *map(Paragraph, sideways)], notices)
    return replace(content, pictures=tuple(pictures))


def _page(marks: Marks, number: int) -> Page:
    tables, words = ruled_tables(marks.rules, marks.words, number)
    return lay_out(words, tables, number, marks.width, marks.height)


def _picture(page: pdfium.PdfPage, number: int, folder: Path) -> Picture:
    with closing(page.render(scale=MAX_SIDE / max(page.get_size()))) as bitmap:
        return save_picture(bitmap.to_pil(), f"page {number}", folder / str(number))
