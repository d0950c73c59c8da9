"""Tells a file's format from its first bytes or lines, and from its extension."""

import re

from echosql.errors import InputError
from echosql.formats.files import Source
from echosql.formats.options import listed
from echosql.formats.readers import headless, lines, marc, sparse
from echosql.formats.readers.headers import Header, find_header, first_row
from echosql.formats.readers.request import Request

SUFFIXES = {
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".duckdb": "duckdb",
    ".mrc": "marc",
    ".marc": "marc",
    ".marcxml": "marc",
}
MAGIC = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",
    marc.BINARY: "marc",
    marc.XML: "marc",
}
TABLE_SUFFIXES = (".csv", ".tsv")
DOCUMENT_MARK = rf"{lines.LABEL_PREFIX}\S|\t{headless.URIS}(?:\t|$)"


def declared_format(source: Source) -> str | None:
    """The format that a file's first bytes or its extension leave no doubt of."""
    if source.is_database:
        return "duckdb"
    marked = (kind for magic, kind in MAGIC.items() if re.match(magic, source.magic))
    return next(marked, SUFFIXES.get(source.suffix))


def detect(source: Source, request: Request) -> str:
    """A file's format. Raises where ``predict`` could lose words by taking lines for a table."""
    if kind := declared_format(source):
        return kind
    if re.match(r'\s*(\[\s*)?\{\s*["}]', "".join(source.filled[:3])):
        return "jsonl"
    options, header = request.options, find_header(source, request.known)
    by_number = any(name.isdecimal() for name in listed(options.text_column))
    kind = _documents(source, request, header) if request.purpose and not by_number else None
    if options.text_column or options.id_column or options.keep_column:
        kind = None if kind == "lines" else kind  # The user must hear that they are not there.
    elif request.purpose == "predict" and _may_be_lines(source, kind, header):
        raise InputError(
            f"{source.name} may hold one text a line, or a table of which only a part is text. "
            "Give --format lines to classify each whole line, or --format "
            f"{kind or _delimited(source, header)}."
        )
    return kind or _delimited(source, header)


def _delimited(source: Source, header: Header | None) -> str:
    return "tsv" if (header or first_row(source)).separator == "\t" else "csv"


def _documents(source: Source, request: Request, header: Header | None) -> str | None:
    """Which of the formats without named columns a text file is in; None for CSV and TSV."""
    if header and re.search(DOCUMENT_MARK, source.sample[header.row]):
        header = None  # It is a document that holds a word such as "text".
    says_table = source.suffix in TABLE_SUFFIXES
    numbered = sparse.dialect(source.sample)
    if numbered and (not header or sparse.KAGGLE_HEADER.fullmatch(source.filled[0])):
        return numbered
    prefix = lines.label_prefix(source, request.options)
    if request.options.label_prefix and not says_table:
        return "fasttext"
    if header and (says_table or header.recognised > 1 or _heads_table(header, source)):
        return None
    if lines.has_labels(source.filled, prefix):
        return "fasttext"
    lines.refuse_other_prefix(source, sure=True)
    if (kind := headless.dialect(source)) or says_table:
        return kind
    names = first_row(source).names
    short = len(names) > 1 and max(len(name.split()) for name in names) < 3
    if short and not request.blanks:
        return None
    lines.refuse_other_prefix(source, sure=request.blanks)
    return "lines"


def _has_title(header: Header, source: Source) -> bool:
    return any(line.strip() for line in source.sample[: header.row])


def _heads_table(header: Header, source: Source) -> bool:
    """Whether a first line with one known name is a header, and not a sentence with that word."""
    return not _has_title(header, source) and max(len(it.split()) for it in header.names) < 4


def _may_be_lines(source: Source, kind: str | None, header: Header | None) -> bool:
    """Whether texts, one a line, could look so much like this kind of table."""
    if source.suffix in TABLE_SUFFIXES:
        return False
    if kind == "annif":
        found = (line.split("\t")[1].strip('"') for line in source.filled if "\t" in line)
        return 2 * sum(bool(re.fullmatch(headless.URIS, it)) for it in found) <= len(source.filled)
    if kind is None and header:
        return _has_title(header, source) or (header.recognised < 2 and source.suffix == ".txt")
    return kind == "libmultilabel" and not headless.has_ids(source)
