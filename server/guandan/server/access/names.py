"""Names that callers choose, kept safe to print and compared by how they look."""

import re
import unicodedata
from typing import Final

from guandan.server.errors import Refused

LONGEST_NAME: Final = 64
# Controls, line and paragraph separators, and the marks that reorder the text around them.
_UNSAFE_CATEGORIES: Final = ("Cc", "Zl", "Zp")
_REORDERING: Final = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_EMOJI: Final = r"[\u2190-\u2bff\U0001f000-\U0001faff]"
_VARIATION_SELECTORS: Final = re.compile(r"[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# The group matches invisible characters where they change how their neighbours are drawn.
_INVISIBLE: Final = re.compile(
    rf"""(
        (?<=[\u0620-\u06d3]) \u200c (?=[\u0620-\u06d3])       # Keeps two Arabic or Persian letters apart.
      | (?<=[\u0900-\u0dff]) [\u200c\u200d] (?=[\u0900-\u0dff])  # Chooses the form of an Indic conjunct.
      | (?<={_EMOJI}) \u200d (?={_EMOJI})                     # Joins two emoji into one.
      | (?<=\U0001f3f4) [\U000e0061-\U000e007a]+ \U000e007f   # Names the region of a flag.
    )
    # Unicode's default ignorable code points.
    | [\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufeff]
    | [\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]
    """,
    re.VERBOSE,
)
_BRAILLE_BLANK: Final = "\u2800"


def check_name(name: str, field: str) -> str:
    if len(name) > LONGEST_NAME:
        raise Refused("INVALID_REQUEST", f"{field} has {len(name)} characters: use at most {LONGEST_NAME}")
    if any(map(_is_unsafe, name)):
        raise Refused("INVALID_REQUEST", f"{field} holds a control character: use printable text")
    return name


def name_key(name: str) -> str:
    """Equal for names that differ only in spacing, invisible characters or Unicode spelling. Empty if nothing shows."""
    visible = _INVISIBLE.sub(r"\1", unicodedata.normalize("NFC", _VARIATION_SELECTORS.sub("", name)))
    return " ".join(unicodedata.normalize("NFC", visible).replace(_BRAILLE_BLANK, " ").split())


def printable(text: str) -> str:
    """For text that is kept rather than refused."""
    return "".join(" " if _is_unsafe(character) else character for character in text)


def _is_unsafe(character: str) -> bool:
    return character in _REORDERING or unicodedata.category(character) in _UNSAFE_CATEGORIES
