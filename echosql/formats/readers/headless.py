"""Reads the two kinds of TSV that have no header: Annif's and LibMultiLabel's."""

import re
from statistics import mean, mode

import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats.cells import example, matching, truths
from echosql.formats.files import Source
from echosql.formats.readers.delimited import read_delimited
from echosql.formats.readers.headers import Header, Row
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import Tally, quoted

URIS = r" *(?:<[^<>\s]+> *)+"


def _sample(source: Source) -> list[Row]:
    """The first rows that have a tab, without the empty cells at their ends."""
    return [line.rstrip("\t ").split("\t") for line in source.sample if "\t" in line.rstrip()]


def dialect(source: Source) -> str | None:
    rows = _sample(source)
    if any(re.fullmatch(URIS, row[1].strip('"')) for row in rows):
        return "annif"
    # Most lines must be rows, the first among them, and its text too long for a column's name.
    if 2 * len(rows) <= len(source.filled) or "\t" not in source.filled[0].rstrip():
        return None
    width = mode(map(len, rows))
    if width > 3 or len(rows[0]) != width or len(rows[0][-1].split()) < 3:
        return None
    labels, texts = (mean(len(row[at]) for row in rows) for at in (-2, -1))
    return "libmultilabel" if texts > labels else None


def has_ids(source: Source) -> bool:
    """Whether the rows have three cells, of which the first is a word that no other row has."""
    rows = _sample(source)
    ids = {row[0] for row in rows if len(row) == 3 and " " not in row[0]}
    return len(ids) == len(rows) > 1


def _read(source: Source, names: Row, tally: Tally) -> Batches:
    widths = [line.count("\t") + 1 for line in source.sample if "\t" in line]
    unnamed = [""] * (mode(widths or [0]) - len(names))
    return read_delimited(source, Header(-1, names + unnamed, 0, "\t"), tally)


def _with_labels(batch: pa.RecordBatch, cells: pa.Array) -> pa.RecordBatch:
    at = batch.schema.get_field_index("labels")
    return batch.set_column(at, "labels", pc.utf8_split_whitespace(cells))


def read_annif(source: Source, request: Request) -> Batches:
    """``text TAB <uri> <uri>``, or ``text TAB <uri> TAB name``."""
    for batch in _read(source, ["text", "labels"], request.tally):
        cells = batch["labels"]
        bad = truths(cells.is_valid()) & ~matching(cells, f"^(?:{URIS}|[^<>]*)$")
        if bad.any():
            raise InputError(
                f"{source.name} has {quoted(example(cells, bad))} where Annif's format has "
                "subjects, as in 'text TAB <uri> <uri>'. Mend it, or give another --format."
            )
        yield _with_labels(
            batch, pc.replace_substring(pc.replace_substring(cells, "<", ""), ">", " ")
        )


def read_libmultilabel(source: Source, request: Request) -> Batches:
    """``[id TAB] label label TAB text``."""
    width = mode([len(row) for row in _sample(source)] or [2])
    if width > 3:
        raise InputError(
            f"{source.name} has {width} columns, and LibMultiLabel's format has two or three. "
            "Give --format tsv, with --text-column and --label-column by number."
        )
    for batch in _read(source, ["id", "labels", "text"][-width:], request.tally):
        yield _with_labels(batch, batch["labels"])
