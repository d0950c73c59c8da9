"""Reads plain text, as one document a line or as one document, and fastText's format."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats.cells import filtered, has_any, list_items, matching, text_column, truths
from echosql.formats.files import Source
from echosql.formats.options import ReadOptions
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import quoted
from echosql.runtime.arrays import arrow, arrow_lists, arrow_strings, flat, utf8
from echosql.types import Array

LABEL_PREFIX = "__label__"
SPACES = r" \t\v\f\r"
"""All that fastText splits at. A no-break space is part of a word."""


def numbered(source: Source, blanks: bool, skip: int = 0) -> Iterator[tuple[pa.Array, Array]]:
    """Lines and their numbers, without the first ``skip``. ``blanks`` keeps the empty ones."""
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


def read_lines(source: Source, request: Request) -> Batches:
    """An unlabelled document on each line."""
    for lines, _ in numbered(source, request.blanks):
        yield pa.RecordBatch.from_arrays([lines], ["text"])


def label_prefix(source: Source, options: ReadOptions) -> str:
    """The prefix that the user gives, or the model's if this file has it, or fastText's own."""
    recalled = options.value("label_prefix")
    used = options.label_prefix or any(line.lstrip().startswith(recalled) for line in source.filled)
    return (used and recalled) or LABEL_PREFIX


def has_labels(lines: Sequence[str], prefix: str) -> bool:
    """Whether some word starts with the prefix."""
    return any(re.search(rf'(?:^"?|\s){re.escape(prefix)}\S', line) for line in lines)


def refuse_other_prefix(source: Source, sure: bool) -> None:
    """Raises if lines start with labels of another prefix; with ``sure``, one like ``__x__``."""
    words = [line.split(maxsplit=1)[0] for line in source.filled]
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*words, strict=False))
    start = "".join(letters[0] for letters in shared) if len(words) > 1 and not sure else ""
    usual = [found[0] for word in words if (found := re.match(r"__\w+?__(?=\S)", word))]
    prefix = usual[0] if 2 * len(usual) > len(words) else re.sub(r"[^\W_]*$", "", start)
    if prefix.strip("\"'") and prefix not in words and prefix != LABEL_PREFIX:
        raise InputError(
            f"The lines of {source.name} start with {quoted(prefix)}. If that marks a label, as in "
            f"fastText, give --label-prefix {quoted(prefix)}; if it is text, give --format lines."
        )


def read_fasttext(source: Source, request: Request) -> Batches:
    """``__label__a __label__b text``, with the labels anywhere on the line."""
    prefix = label_prefix(source, request.options)
    if not has_labels(source.filled, prefix):
        refuse_other_prefix(source, sure=True)
    mark = re.escape(prefix)
    label, opened = rf"{mark}[^{SPACES}]*", 0
    for lines, numbers in numbered(source, request.blanks):
        # Most lines have all their labels first, and then only that part need be split.
        spans = pc.extract_regex_span(lines, rf"^(?P<labels>(?:[{SPACES}]*{label})*)")
        starts = flat(spans.field(0).flatten(), np.int64)[1::2]
        heads, tails = cut(lines, starts)
        if opened or not starts.all():
            _refuse_quotes(source, tails, numbers, starts > 0, mark, opened)
        opened = int(numbers[-1]) * _opens_quote(tails[-1:], starts[-1:] > 0)[0]
        if matching(tails, mark).any():
            heads, tails = lines, pc.replace_substring_regex(lines, rf"(?:^|[{SPACES}]){label}", "")
        offsets, words = list_items(pc.ascii_split_whitespace(heads))
        is_label = truths(pc.starts_with(words, prefix))
        names = pc.utf8_slice_codeunits(words.filter(arrow(is_label)), len(prefix))
        labels = without_commas(filtered(offsets, is_label), names, source, request, prefix)
        yield pa.RecordBatch.from_arrays(
            [pc.utf8_trim_whitespace(tails), labels], ["text", "labels"]
        )


def _opens_quote(texts: pa.Array, labelled: Array) -> Array:
    return labelled & matching(texts, r'^\s*"(?:[^"]|"")*$')


def _refuse_quotes(
    source: Source, texts: pa.Array, numbers: Array, labelled: Array, mark: str, opened: int
) -> None:
    """Refuses a CSV writer's quotes round a label, or round a text that runs on to the next line.

    ``opened`` is the number of the line before these, if it opens a quote.
    """
    before = np.append(opened, numbers[:-1] * _opens_quote(texts, labelled)[:-1])
    faults = np.where(matching(texts, f'^"{mark}'), numbers, before * ~matching(texts, mark))
    if (faults := faults[~labelled & (faults > 0)]).size:
        raise InputError(
            f'{source.name}, line {faults[0]:,}: a quote (") holds a label or a line break, as CSV '
            "would have it, but fastText's format has no quoting. Write each document on one line "
            "without quotes, or save the table as CSV with a header."
        )


def without_commas(
    offsets: Array, labels: pa.Array, source: Source, request: Request, prefix: str = ""
) -> pa.Array:
    """Lists of labels that spaces separate, without the commas that people put there too.

    A comma inside a label stays, unless what stands before it also starts other labels.
    """
    if request.options.label_separator == "none" or not has_any(labels, b",;"):
        return arrow_lists(offsets, labels)
    labels = pc.ascii_rtrim(labels, ",;")
    # Numbers with commas between them are PECOS's labels.
    between = f",{prefix}" if prefix else ","
    if prefix or matching(labels, r"^[\d,]*$").all():
        inner, labels = list_items(pc.split_pattern(labels, between))
        offsets = inner[offsets]
    distinct = [] if request.options.label_separator else pc.unique(labels).to_pylist()
    seen: dict[str, str] = {}
    for label in distinct:
        if (other := seen.setdefault(label.partition(",")[0], label)) != label:
            raise InputError(
                f"The labels {quoted(other)} and {quoted(label)} in {source.name} differ after a "
                "comma, which may or may not separate labels. If it does, give --label-separator "
                "','; if not, --label-separator none. A space must stand before the text."
            )
    return arrow_lists(offsets, labels)
