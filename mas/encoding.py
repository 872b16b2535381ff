"""Text as people's editors and spreadsheets save it."""

import codecs
import re
from pathlib import Path

from mas.errors import DataError

MAX_BYTES = 256 << 20

# UTF-32 LE begins with the mark of UTF-16 LE, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_LEGACY = ("gb18030", "cp1252", "cp1251", "cp932", "cp949", "big5")
_EVIDENCE = 1 << 16


def read_text(path: Path) -> str:
    """The file's text without a byte-order mark, and with its line ends as they are."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise DataError(f"larger than the limit of {MAX_BYTES >> 20} MB for a text file")
        return decode(content)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}") from error
    except DataError as error:
        raise DataError(f"{path}: {error}") from error


def decode(content: bytes) -> str:
    encoding = evident_encoding(content)
    if encoding is None:
        try:
            return content.decode().lstrip("\ufeff")
        except UnicodeDecodeError:
            encoding = guess_encoding(content)
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise undecodable(encoding, line) from error


def undecodable(encoding: str, line: int) -> DataError:
    name = encoding.removesuffix("-sig").upper()
    return DataError(f"line {line} is not valid {name}; save the file again as UTF-8")


def evident_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark declares, or that the zero bytes of UTF-16 give away."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    head = head[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 16, 4 * min(even, odd), 1):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def guess_encoding(content: bytes) -> str:
    """The likeliest encoding of whole lines that are not valid UTF-8.

    Statistical detectors need prose, and a table may hold only three accented letters. So the
    encodings that matter most are told apart by their byte patterns, and the detector gets the rest.
    """
    lines, size = [], 0
    for line in content.splitlines():
        if not line.isascii():
            lines.append(line)
            size += len(line)
            if size > _EVIDENCE:
                break
    sample = b"\n".join(lines)
    as_utf8 = sample.decode(errors="replace")
    invalid = as_utf8.count("\ufffd")
    valid = len(re.findall(r"[^\x00-\x7f]", as_utf8)) - invalid
    chinese = _share_of_common_hanzi(sample)
    if valid >= invalid and chinese < 0.95:
        return "utf-8"  # damaged, which decoding will report with its line
    if _looks_western(sample):
        return "cp1252" if _decodes(sample, "cp1252") else "latin-1"
    if chinese >= 0.7 and not _looks_korean(sample):
        return "gb18030"

    from charset_normalizer import from_bytes

    possible = [encoding for encoding in _LEGACY if _decodes(sample, encoding)] or ["latin-1"]
    best = from_bytes(sample, cp_isolation=possible).best()
    return best.encoding if best else possible[0]


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _looks_western(sample: bytes) -> bool:
    """Accents and symbols stand alone, or in pairs inside a word, where other scripts come in runs."""
    high = len(re.findall(rb"[\x80-\xff]", sample))
    alone = re.findall(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])", sample)
    paired = re.findall(
        rb"(?<=[A-Za-z])[\xdf-\xff]{2}(?![\x80-\xff])|(?<=[A-Z])[\xc0-\xdd]{2}(?=[A-Z])", sample
    )
    return len(alone) + 2 * len(paired) >= 0.7 * high


def _share_of_common_hanzi(sample: bytes) -> float:
    if not _decodes(sample, "gb18030"):
        return 0
    letters = [letter.encode("gb18030") for letter in sample.decode("gb18030") if not letter.isascii()]
    common = sum(code[1] >= 0xA1 and (0xB0 <= code[0] <= 0xD7 or 0xA1 <= code[0] <= 0xA3) for code in letters)
    return common / max(len(letters), 1)


def _looks_korean(sample: bytes) -> bool:
    """Hangul shares its codes with the first two thirds of the common hanzi, and never uses the rest."""
    codes = set(re.findall(rb"[\xa1-\xfe]{2}", sample))
    return len(codes) >= 16 and max(codes) < b"\xc9" and _decodes(sample, "cp949")
