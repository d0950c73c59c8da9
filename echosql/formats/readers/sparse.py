"""Reads numbered features: libsvm, with the dialects of LSHTC and of extreme classification."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError, LimitError
from echosql.formats.cells import (
    example,
    filtered,
    has_any,
    is_list,
    list_items,
    matching,
    patched,
    spelled,
)
from echosql.formats.files import Source
from echosql.formats.options import MAX_FEATURE_VALUE
from echosql.formats.readers.lines import cut, numbered
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow, arrow_lists, arrow_strings, flat, rows_of, utf8
from echosql.types import Array

FORM = "'label,label index:value index:value'"
COUNTS_HEADER = re.compile(r"\s*([0-9]{1,18})\s+[0-9]+\s+[0-9]+\s*")
KAGGLE_HEADER = re.compile(r"\s*(id,\s*)?(data|labels?,\s*(data|features?))\s*", re.IGNORECASE)
NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
LABELS = r"\s*(?:[^\s,]+(?:\s*,[\s,]*[^\s,]+)*)?[\s,]*"
PAIR = re.compile(rf"(?:qid|[-+]?[0-9]+):(?:{NUMBER}|[-+]?(?:nan|inf))", re.IGNORECASE)


def _header(sample: Sequence[str]) -> tuple[int, str]:
    """How many lines end with the header, and the header; or 0 and nothing."""
    for number, line in enumerate(sample, 1):
        if COUNTS_HEADER.fullmatch(line) or KAGGLE_HEADER.fullmatch(line):
            return number, line
        if line.strip():
            break
    return 0, ""


def dialect(sample: Sequence[str]) -> str | None:
    """Which libsvm these lines are, if any."""
    skip, header = _header(sample)
    rows = [line.partition("#")[0].split(maxsplit=50)[:50] for line in sample[skip:]]
    rows = [row for row in rows if row]
    pairs = [[token for token in row if PAIR.fullmatch(token)] for row in rows]
    heads = [" ".join(row[: len(row) - len(found)]) for row, found in zip(rows, pairs, strict=True)]
    # One malformed line should be named by the reader, not hide the format.
    fitting = [
        head
        for head, found in zip(heads, pairs, strict=True)
        if (found and re.fullmatch(r"[-+0-9., ]*", head)) or (len(found) > 1 and " " not in head)
    ]
    if not fitting or 2 * len(fitting) < sum(":" in "".join(row) or len(row) > 1 for row in rows):
        return None
    firsts = [found[0] for found in pairs if found]
    row_numbers = len(set(firsts)) == len(rows) and all(re.fullmatch(r"0:\d+", f) for f in firsts)
    if row_numbers and not header and (len(rows) >= 20 or _unlike_libsvm(pairs)):
        return "lshtc1"
    spaced = any(", " in head for head in fitting) and not header
    return "lshtc" if spaced or KAGGLE_HEADER.fullmatch(header) else "libsvm"


def _unlike_libsvm(pairs: Sequence[Sequence[str]]) -> bool:
    """Whether a few rows' feature 0 counts them, or their other features are as LSHTC's."""
    firsts = [float(found[0][2:]) for found in pairs]
    indices = [[float(pair.split(":")[0].replace("qid", "0")) for pair in row] for row in pairs]
    counting = len(firsts) > 2 and set(np.diff(firsts)) == {1}
    return counting or any(row != sorted(row) or max(row) >= 10_000 for row in indices)


def read_libsvm(source: Source, request: Request, dialect: str) -> Batches:
    """Labels and numbered features on each line, in one of the formats that ``dialect`` tells."""
    skip, header = _header(source.sample)
    counts = COUNTS_HEADER.fullmatch(header)
    read = 0
    for lines, numbers in numbered(source, request.blanks or bool(counts), skip):
        if matching(lines, "#|qid:").any():
            keep = ~matching(lines, r"^\s*#")
            lines = pc.replace_substring_regex(lines.filter(arrow(keep)), r"\s#.*|\sqid:\S*", "")
            numbers = numbers[keep]
        starts = flat(pc.find_substring_regex(lines, r"(?:^|\s)[-+]?\d+:"), np.int64)
        heads, tails = cut(lines, starts)
        _refuse_malformed(source, lines, numbers, ~matching(heads, f"^{LABELS}$"), FORM)
        try:
            offsets, indices, values = _pairs(tails)
        except pa.ArrowInvalid:
            bad = ~matching(tails, rf"^(?:\s*\d{{1,18}}:{NUMBER}(?:\s|$))*\s*$")
            _refuse_malformed(
                source, lines, numbers, bad, f"{FORM}, with indices of up to 18 digits"
            )
            raise
        if dialect == "lshtc1":  # Feature 0 is the row's number.
            keep = indices != 0
            offsets, indices, values = filtered(offsets, keep), indices[keep], values[keep]
        columns = _labels(heads, dialect != "libsvm", header.strip().lower().startswith("id"))
        columns |= {
            "indices": arrow_lists(offsets, indices),
            "values": arrow_lists(offsets, values),
        }
        read += len(lines)
        yield pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
    if counts and int(counts[1]) != read:
        found = f"{source.name} announces {int(counts[1]):,} and has {read:,}"
        request.tally.add("Files whose header gives another number of documents", 1, [found])


def _refuse_malformed(
    source: Source, lines: pa.Array, numbers: Array, bad: Array, form: str
) -> None:
    if bad.any():
        raise InputError(
            f"{source.name}, line {numbers[bad][0]:,} is not of the form {form}: "
            f"{quoted(example(lines, bad))}. Mend it, or give another --format."
        )


def _pairs(tails: pa.Array) -> tuple[Array, Array, Array]:
    """The "index:value" pairs of each line, as offsets, indices and values."""
    offsets, tokens = list_items(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(tails)))
    filled = flat(pc.binary_length(tokens), np.int64) > 0
    if not filled.all():
        offsets, tokens = filtered(offsets, filled), tokens.filter(arrow(filled))
    ends, data = utf8(tokens)
    colons = np.flatnonzero(data == ord(":"))
    if len(colons) != len(tokens) or (colons <= ends[:-1]).any() or (colons >= ends[1:]).any():
        raise pa.ArrowInvalid("a feature lacks its colon")
    # Without the colons, the same bytes are indices and values in turn.
    bounds = np.repeat(ends - np.arange(len(ends)), 2)[:-1]
    bounds[1::2] = colons - np.arange(len(colons))
    parts, even = arrow_strings(bounds, data[data != ord(":")]), np.arange(0, 2 * len(colons), 2)
    indices, values = parts.take(arrow(even)), parts.take(arrow(even + 1))
    return offsets, flat(indices.cast(pa.int64()), np.int64), flat(values, np.float64)


def _labels(heads: pa.Array, zero_is_none: bool, with_ids: bool) -> dict[str, pa.Array]:
    """The columns that stand before the features: labels, and in Kaggle's test files an id."""
    offsets, labels = list_items(pc.split_pattern(heads, ","))
    labels = pc.ascii_trim_whitespace(labels)
    if has_any(labels, b"+."):  # To libsvm, +1 and 1.0 are 1.
        labels = pc.replace_substring_regex(labels, rf"^\+({NUMBER})$|^(-?\d+)\.0*$", r"\1\2")
        exponents = matching(labels, r"^-?\d\.\d+[eE][-+]\d\d$")
        labels = patched(labels, exponents, lambda label: spelled(float(label)) or "")
    keep = ~matching(labels, "^0$") if zero_is_none else np.ones(len(labels), bool)
    columns = {}
    if with_ids:
        columns["id"] = labels.take(arrow(offsets[:-1]))
        keep[offsets[:-1]] = False
    return columns | {"labels": arrow_lists(filtered(offsets, keep), labels.filter(arrow(keep)))}


def clean_features(
    index_lists: pa.Array, value_lists: pa.Array, name: str, above: int, tally: Tally
) -> list[pa.Array]:
    """Indices distinct in each row, and values finite and positive."""
    if not (is_list(index_lists.type) and is_list(value_lists.type)):
        raise InputError(f"In {name}, 'indices' and 'values' must be lists of numbers.")
    (offsets, numbers), (value_offsets, weights) = list_items(index_lists), list_items(value_lists)
    if numbers.null_count or weights.null_count or not np.array_equal(offsets, value_offsets):
        raise InputError(f"{name}: 'indices' and 'values' must be lists of like length, no nulls.")
    indices, values = flat(numbers.cast(pa.int64()), np.int64), flat(weights, np.float64)
    rows = rows_of(offsets)

    def refuse(bad: Array, fault: str, remedy: str, kind: type[Exception] = InputError) -> None:
        if bad.any():
            at = bad.argmax()
            raise kind(
                f"{name}, document {above + int(rows[at]) + 1:,}: the feature "
                f"{indices[at]}:{values[at]:g} {fault}. {remedy}."
            )

    refuse(indices < 0, "has a negative index", "Number the features from 0 or 1")
    refuse(~np.isfinite(values), "is not a finite number", "Leave missing values out")
    refuse(values < 0, "is negative", "Features must be counts or weights, such as tf-idf")
    if ((np.diff(indices) <= 0) & (np.diff(rows) == 0)).any():
        order = _by_row_and_index(rows, indices)
        repeats = (np.diff(indices[order]) == 0) & (np.diff(rows) == 0)
        if repeats.any():
            tally.add("Features repeated in a document, added together", int(repeats.sum()))
            firsts = np.flatnonzero(np.append(True, ~repeats))
            totals = np.add.reduceat(values[order], firsts)
            values = np.zeros_like(values)
            values[order[firsts]] = totals
    limit = f"is past the limit of {MAX_FEATURE_VALUE:,.0f}"
    refuse(values > MAX_FEATURE_VALUE, limit, "Scale the values down", LimitError)
    values = values.astype(np.float32)
    keep = values > 0
    offsets = filtered(offsets, keep)
    return [arrow_lists(offsets, indices[keep]), arrow_lists(offsets, values[keep])]


def _by_row_and_index(rows: Array, indices: Array) -> Array:
    if indices.max() < 2**40 and rows[-1] < 2**23:  # One key sorts several times as fast as two.
        return np.argsort(rows.astype(np.int64) << 40 | indices, kind="stable")
    return np.lexsort((indices, rows))
