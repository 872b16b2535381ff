"""Documents, images and recordings as text, tables and pictures. Heavy libraries load on use."""

from mas.data.documents.content import Cell, Content, Grid, Picture
from mas.data.documents.dispatch import kind_of, read
from mas.data.documents.extras import missing
from mas.data.documents.fetching import fetch_picture
from mas.data.documents.speech import transcribe
from mas.data.documents.text_recognition import ocr

__all__ = [
    "Cell",
    "Content",
    "Grid",
    "Picture",
    "fetch_picture",
    "kind_of",
    "missing",
    "ocr",
    "read",
    "transcribe",
]
