"""What keyboards, editors and locales do to text and to numbers, undone."""

import json
import re
import unicodedata

from cuelight.engine.model.limits import MAX_TEXT_LENGTH
from cuelight.engine.wording.hints import Hint
from cuelight.engine.wording.phrases import Phrase

# Longer text is not tried against the patterns of dates and durations.
LONGEST_SPELLING = 100

_REFERRING = re.compile(
    r"(?:^|\{\{ *(?:\w{1,20}\()?)"
    r"(?:vars\.\w|devices(?:\[|\.\w+\.)|trigger\.(?:value|previous|data\.|device|id\b))"
)

# These characters come along when text is pasted, and take no room.
_INVISIBLE = "\u200b\u200e\u200f\u202a\u202c\u202d\u2060\ufeff"
_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + _INVISIBLE
# Full-width forms, and dashes. NFKC would also turn 10³ into 103.
_ASCII = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_ASCII |= dict.fromkeys(map(ord, "‐‑‒–—−"), "-") | dict.fromkeys(map(ord, _INVISIBLE), "")

_RADIX = re.compile(r"0x[0-9a-f]{1,15}|0o[0-7]{1,20}")
_IN_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,.'’_ ])\d{3}(?:\1\d{3})*+(?:(?!\1)[.,]\d++)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. YAML's rule is JSON's."""
    return content.decode(json.detect_encoding(content))


def composed(text: str) -> str:
    """Text past the limit equals nothing in a site, and its accents may take quadratic time."""
    return unicodedata.normalize("NFC", text) if len(text) <= MAX_TEXT_LENGTH else text


def trimmed(text: str) -> str:
    return text.strip(_BLANKS)


def plain(text: str) -> str:
    """For a keyword, a number or a time: in lower case, with ASCII's signs and single spaces."""
    return " ".join((text if text.isascii() else text.translate(_ASCII)).lower().split())


def plain_number(text: str) -> str:
    """`1 234,5` as `1234.5`, and `0x10` as `16`. `1,234` may mean two things, and stays."""
    text = plain(text)
    if _RADIX.fullmatch(text):
        return str(int(text, 0))
    if _EITHER_WAY.fullmatch(text):
        return text
    if grouped := _IN_THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")


def is_like_an_expression(raw: object) -> bool:
    """Whether it is a text that starts with a reference, or holds one in a placeholder."""
    return isinstance(raw, str) and bool(_REFERRING.search(raw))


def number_hint(raw: object) -> Phrase | None:
    """A sentence to put after "expected a number"."""
    if is_like_an_expression(raw):
        return Hint.write_expr()
    text = plain(raw) if isinstance(raw, str) else ""
    if _EITHER_WAY.fullmatch(text):
        return Hint.number_is_ambiguous(whole=text.replace(",", ""), decimal=text.replace(",", "."))
    return Hint.leave_out_unit() if re.fullmatch(r"[+-]?[\d.,]++\D+", text) else None
