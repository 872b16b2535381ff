"""A report as a file, in the format that its suffix names. The same report always gives the same bytes."""

from pathlib import Path

from mas.errors import DataError
from mas.reports import vega
from mas.reports.export import check_destination, write_file
from mas.reports.filled import FilledReport
from mas.reports.markdown import markdown
from mas.reports.notebook import notebook
from mas.reports.outline import Outline

REPORT_SUFFIXES = (".html", ".md", ".xlsx", ".ipynb")


def report_html(filled: FilledReport) -> str:
    from mas.reports.page import page

    return page(Outline(filled))


def write_report(filled: FilledReport, path: Path) -> None:
    """The charts of `NAME.md` go into the folder `NAME-charts` beside it."""
    check_destination(path, REPORT_SUFFIXES)
    outline = Outline(filled)
    match path.suffix.lower():
        case ".html":
            content = report_html(filled).encode()
        case ".md":
            content = markdown(outline, _write_charts(outline, path)).encode()
        case ".ipynb":
            content = notebook(outline).encode()
        case _:
            from mas.reports.workbook import workbook

            content = workbook(outline)
    write_file(path, content)


def _write_charts(outline: Outline, path: Path) -> dict[int, str]:
    folder, written = path.with_name(f"{path.stem}-charts"), {}
    for section in outline.findings:
        if plot := section.evidence.plot:
            try:
                folder.mkdir(exist_ok=True)
            except OSError as error:
                raise DataError(f"cannot make {folder}: {error.strerror}") from None
            name = f"finding-{section.number}.png"
            write_file(folder / name, vega.png(vega.specification(plot)))
            written[section.number] = f"{folder.name}/{name}"
    return written
