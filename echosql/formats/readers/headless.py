"""Reads the two kinds of TSV that have no header: Annif's and LibMultiLabel's."""

import re
from statistics import mean, mode

import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats import cells
from echosql.formats.cells import example, matching
from echosql.formats.files import Source
from echosql.formats.readers.delimited import read_delimited
from echosql.formats.readers.headers import Header, Row
from echosql.formats.readers.lines import without_commas
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import quoted

BRACKETED = r"<[^<>\s]+>"
BARE = r"(?:[a-z]+://|urn:)[^<>\s]+"
URIS = rf" *(?:(?:{BRACKETED}|{BARE}) *)+"


def _sample(source: Source) -> list[Row]:
    """The first rows that have a tab, without the empty cells at their ends."""
    return [line.rstrip("\t ").split("\t") for line in source.sample if "\t" in line.rstrip()]


def dialect(source: Source) -> str | None:
    """``annif`` or ``libmultilabel``, if the first lines are in one of those formats."""
    rows = _sample(source)
    uris = [cell for row in rows if re.fullmatch(URIS, cell := row[1].strip('"'))]
    bare = 2 * len(uris) > len(rows) and not all(_ends_in_text(row) for row in rows)
    if bare or any("<" in cell for cell in uris):
        return "annif"
    # Most lines must be rows, the first among them, and no header: its text is too long for a
    # column's name, or its labels are numbers.
    if 2 * len(rows) <= len(source.filled) or "\t" not in source.filled[0].rstrip():
        return None
    width = mode(map(len, rows))
    numbers = len(rows) > 1 and all(re.fullmatch(r"[\d, ]+", row[-2]) for row in rows)
    if width > 3 or len(rows[0]) != width or (len(rows[0][-1].split()) < 3 and not numbers):
        return None
    labels, texts = (mean(len(row[at]) for row in rows) for at in (-2, -1))
    return "libmultilabel" if uris or texts > labels else None


def _ends_in_text(row: Row) -> bool:
    """Whether a row is an id, URIs and a text, rather than a text, a URI and its name."""
    return len(row) == 3 and " " not in row[0] and not re.fullmatch(URIS, row[2])


def has_ids(source: Source) -> bool:
    """Whether the rows have three cells, of which the first is a word that no other row has."""
    rows = _sample(source)
    ids = {row[0] for row in rows if len(row) == 3 and " " not in row[0]}
    return len(ids) == len(rows) > 1


def _read(source: Source, names: Row, request: Request, open_ended: bool = False) -> Batches:
    widths = [line.count("\t") + 1 for line in source.sample if "\t" in line]
    unnamed = [""] * (mode(widths or [0]) - len(names))
    return read_delimited(source, Header(-1, names + unnamed, 0, "\t", open_ended), request.tally)


def read_annif(source: Source, request: Request) -> Batches:
    """``text TAB <uri> <uri>``. All after the first tab is subjects, but for a name after a URI."""
    for batch in _read(source, ["text", "labels"], request, open_ended=True):
        subjects = batch["labels"]
        if cells.has_any(subjects, b"\t"):
            named = matching(subjects, f"^{URIS}\t")
            named &= ~matching(pc.replace_substring(subjects, "\t", " "), f"^{URIS}$")
            subjects = cells.patched(subjects, named, _without_names)
            kind = "Rows with words after a subject's URI, taken for its name and left out"
            request.tally.add(kind, int(named.sum()))
        bad = ~cells.missing(subjects) & ~matching(
            subjects, rf"^(?:(?:{BRACKETED}|{BARE}|\s)*|[^<>]*)$"
        )
        if bad.any():
            raise InputError(
                f"{source.name} has {quoted(example(subjects, bad))} where Annif's format has "
                "subjects, as in 'text TAB <uri> <uri>'. Mend it, or give another --format."
            )
        bare = pc.replace_substring(pc.replace_substring(subjects, "<", ""), ">", " ")
        yield batch.set_column(1, "labels", pc.utf8_split_whitespace(bare))


def _without_names(subjects: str) -> str:
    return " ".join(cell for cell in subjects.split("\t") if re.fullmatch(URIS, cell))


def read_libmultilabel(source: Source, request: Request) -> Batches:
    """``[id TAB] label label TAB text``, or with PECOS's commas between numbered labels."""
    width = mode([len(row) for row in _sample(source)] or [2])
    if width > 3:
        raise InputError(
            f"{source.name} has {width} columns, and LibMultiLabel's format has two or three. "
            "Give --format tsv, with --text-column and --label-column by number."
        )
    for batch in _read(source, ["id", "labels", "text"][-width:], request):
        offsets, labels = cells.list_items(pc.utf8_split_whitespace(batch["labels"]))
        yield batch.set_column(
            width - 2, "labels", without_commas(offsets, labels, source, request)
        )
