"""Reads the formats of one document a line: fastText and plain text."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats.cells import example, filtered, list_items, matching, text_column, truths
from echosql.formats.files import Source
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import quoted
from echosql.runtime.arrays import arrow, arrow_lists, arrow_strings, flat, utf8
from echosql.types import Array

LABEL_PREFIX = "__label__"
SPACE = r"[\s\pZ]"
LABEL = rf"{LABEL_PREFIX}[^\s\pZ]*"


def numbered(source: Source, blanks: bool, skip: int = 0) -> Iterator[tuple[pa.Array, Array]]:
    """Columns of lines and their numbers, without the first ``skip``."""
    above = 0
    for chunk in source.chunks():
        lines = pc.split_pattern(text_column([chunk]), "\n").flatten()
        numbers = np.arange(above + 1, above + len(lines) + 1)
        above += len(lines)
        keep = (numbers > skip) & (blanks or matching(lines, r"\S"))
        if keep.any():
            yield (lines if keep.all() else lines.filter(arrow(keep))), numbers[keep]


def cut(lines: pa.Array, positions: Array) -> tuple[pa.Array, pa.Array]:
    """What stands before and after a byte of each line. At -1, all stands before."""
    offsets, data = utf8(lines)
    bounds = np.repeat(offsets, 2)[:-1]
    bounds[1::2] = np.where(positions < 0, offsets[1:], offsets[:-1] + positions)
    halves, before = arrow_strings(bounds, data), np.arange(0, 2 * len(lines), 2)
    return halves.take(arrow(before)), halves.take(arrow(before + 1))


def malformed(source: Source, lines: pa.Array, numbers: Array, bad: Array, form: str) -> None:
    if bad.any():
        raise InputError(
            f"{source.name}, line {numbers[bad][0]:,} is not of the form {form}: "
            f"{quoted(example(lines, bad))}. Mend it, or give another --format."
        )


def read_lines(source: Source, request: Request) -> Batches:
    for lines, _ in numbered(source, request.blanks):
        yield pa.RecordBatch.from_arrays([lines], ["text"])


def read_fasttext(source: Source, request: Request) -> Batches:
    for lines, _ in numbered(source, request.blanks):
        # Most lines have all their labels first, and then only that part need be split.
        starts = _text_starts(lines)
        heads, tails = cut(lines, starts)
        if matching(tails, LABEL_PREFIX).any():
            heads, tails = lines, None
        offsets, tokens = list_items(pc.utf8_split_whitespace(heads))
        is_label = truths(pc.starts_with(tokens, LABEL_PREFIX))
        names = pc.utf8_slice_codeunits(tokens.filter(arrow(is_label)), len(LABEL_PREFIX))
        if tails is None:
            tails = pc.replace_substring_regex(lines, rf"(?:^|{SPACE}){LABEL}", "")
        yield pa.RecordBatch.from_arrays(
            [pc.utf8_trim_whitespace(tails), arrow_lists(filtered(offsets, is_label), names)],
            ["text", "labels"],
        )


def _text_starts(lines: pa.Array) -> Array:
    heads = pc.extract_regex_span(lines, rf"^(?P<labels>(?:{SPACE}*{LABEL})*)")
    return flat(heads.field(0).flatten(), np.int64)[1::2]
