"""A report as one HTML page that loads nothing, and that can be read without its script."""

import base64
import hashlib
import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from mas.reports import vega
from mas.reports.outline import Outline
from mas.reports.plot import Plot, printable

_ASSETS = Path(__file__).parent / "assets"
_DARK = {
    **dict(
        zip(
            vega.COLOURS,
            ("#6aa9f0", "#f0a35a", "#4cc4b4", "#b990dd", "#ec7f9f", "#aebf5e", "#9adcf7", "#c2a184"),
            strict=True,
        )
    ),
    vega.MUTED: "#566273",
    vega.FALLING: "#ee7d70",
    vega.INK: "#e4e9f0",
    vega.FAINT: "#9aa6b5",
    vega.GRID: "#2a323d",
    vega.PAPER: "#161b22",
}


def page(outline: Outline) -> str:
    recoloured = "".join(
        f'svg [{part}="{light}"]{{{part}:{dark}}}'
        for light, dark in _DARK.items()
        for part in ("fill", "stroke")
    )
    style = (_ASSETS / "report.css").read_text("utf-8")
    style += f"@media screen and (prefers-color-scheme: dark){{{recoloured}}}"
    script = (_ASSETS / "report.js").read_text("utf-8")
    policy = f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
    templates = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return templates.get_template("report.html").render(
        report=outline,
        style=Markup(style),
        script=Markup(script),
        policy=policy + "base-uri 'none'; form-action 'none'",
        drawn=_drawn,
    )


def _drawn(plot: Plot, width: int) -> Markup:
    picture = vega.svg(vega.specification(plot, width, titled=False))
    # Half of what Vega writes serves a live view. Text cannot match, as its angle brackets are escaped.
    picture = re.sub(r'<path class="(?:back|fore)ground"[^>]*/>', "", picture)
    return Markup(re.sub(r"<[^>]+>", lambda tag: _slim(tag[0]), picture))


def _slim(tag: str) -> str:
    tag = re.sub(r' (?:class|role|pointer-events|aria-[a-z]+|font-family)="[^"]*"', "", tag)
    return re.sub(r"(\.\d\d)\d+", r"\1", tag)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
