"""Writes characters.parquet, the rules by which new models split and fold text.

Run it as ``python data/derive_characters.py``. It reads Python's Unicode database. A model copies
the table when it is first trained, so changing it affects no existing model.
``sql/corpus/schema.sql`` describes the columns.
"""

import re
import sys
import unicodedata
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# By Unicode block. Korean has spaces, but joins particles to its words. Flags are pairs of letters.
UNSPACED = re.compile("CJK|Kangxi|Hiragana|[Kk]ana|Hangul|Thai$|Lao|Khmer|Myanmar")
FLAGS = range(0x1F1E6, 0x1F200)
HALF_WIDTH_KANA = range(0xFF66, 0xFFA0)
SIGNS = {"+": "+", "#": "#", "\N{MUSIC SHARP SIGN}": "#"}
IGNORED = re.compile("[\u034f\u0640\u20e3\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef]")
"""Beside format characters: a joiner, Arabic's filler, keycaps, variants and skin tones."""
FIRST_EMOJI = 0x2190
MOST_BYTES = 12
"""The longest spelling that the tokeniser takes for one character."""


def is_word(text: str) -> bool:
    return all(unicodedata.category(character)[0] in "LMN" for character in text)


def is_unspaced(text: str) -> bool:
    return any(UNSPACED.search(unicodedata.block(character)) for character in text)


def rule(character: str) -> tuple[str, str] | None:
    """A character's kind and its folded spelling; None if it separates words."""
    point, category = ord(character), unicodedata.category(character)
    plain = unicodedata.normalize("NFKC", character)
    # The dot of the Turkish capital İ is not a mark on its small letter.
    folded = unicodedata.normalize("NFKC", plain.replace("İ", "i").casefold())
    if IGNORED.match(character) or (category == "Cf" and character != "\N{ZERO WIDTH SPACE}"):
        return "ignored", ""
    if point in HALF_WIDTH_KANA:
        return "widened", plain
    if plain in SIGNS:
        return "sign", SIGNS[plain]
    if point in FLAGS:
        return "unspaced", character
    usable = is_word(folded) and len(folded.encode()) <= MOST_BYTES
    if usable and len(folded) > 1 and not is_word(character):
        return "symbol", folded
    if usable and (len(folded) == 1 or not is_unspaced(folded)):
        return "unspaced" if is_unspaced(folded) else "letter", folded
    if is_word(character):
        return "unspaced" if is_unspaced(character) else "letter", character
    if point >= FIRST_EMOJI and unicodedata.extended_pictographic(character):
        return "symbol", character
    return None


def ranges() -> list[dict[str, object]]:
    """Runs of code points that share a kind, and a shift or a spelling."""

    def shared(point: int) -> tuple[str, int, str | None] | None:
        match rule(chr(point)):
            case (kind, folded) if len(folded) == 1:
                return kind, ord(folded) - point, None
            case (kind, folded):
                return kind, 0, folded
        return None

    found = []
    for values, run in groupby(range(1, sys.maxunicode + 1), shared):
        if values is not None:
            points = list(run)
            columns = ("first", "last", "kind", "shift", "spelling")
            found.append(dict(zip(columns, (points[0], points[-1], *values), strict=True)))
    return found


if __name__ == "__main__":
    table = pa.Table.from_pylist(ranges())
    pq.write_table(table, Path(__file__).with_name("characters.parquet"), compression="zstd")
