"""Reads RDF as tables of triples. The parser fetches nothing: no import, context or entity."""

import codecs
import io
import os
from collections.abc import Iterator
from itertools import batched

import numpy as np
import pyarrow as pa
lazy import pyoxigraph

from echosql.errors import InputError, MissingExtraError
from echosql.formats.cells import composed, text_column
from echosql.formats.files import Source, expand, first_line, opened, suffix_of
from echosql.runtime.arrays import arrow

SYNTAXES = {".ttl": "ttl", ".n3": "ttl", ".skos": "ttl", ".nt": "nt"}
SYNTAXES |= {".rdf": "rdf", ".owl": "rdf", ".xml": "rdf"}
BASE = "relative:/"
"""Relative names must not depend on where the file lies."""
COLUMNS = ["subject", "predicate", "object", "language", "datatype", "literal"]
BATCH_TRIPLES = 200_000

type Triple = tuple[str, str, str, str, str, bool]
"""The values of ``COLUMNS``. The last three describe the object, if it is a literal."""


def is_rdf(path: str | os.PathLike[str]) -> bool:
    """Whether a file's extension is one of RDF's."""
    return suffix_of(path) in SYNTAXES


def triples(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[Triple]:
    """The triples of the files that a path or glob names."""
    try:
        literal, blank = pyoxigraph.Literal, pyoxigraph.BlankNode
    except ImportError:
        raise MissingExtraError("Reading SKOS or other RDF", "rdf") from None
    blanks: dict[str, str] = {}

    def name(term: object) -> str:
        if isinstance(term, blank):  # The parser's own names are random.
            return blanks.setdefault(term.value, f"_:{len(blanks)}")
        return term.value.removeprefix(BASE) if isinstance(term, pyoxigraph.NamedNode) else ""

    for file in expand(path):
        with opened(file, encoding) as source:
            for quad in _parsed(source, encoding):
                subject, predicate, it = name(quad.subject), quad.predicate.value, quad.object
                if isinstance(it, literal):
                    yield subject, predicate, it.value, it.language or "", it.datatype.value, True
                else:
                    yield subject, predicate, name(it), "", "", False


def _parsed(source: Source, encoding: str | None) -> Iterator[pyoxigraph.Quad]:
    xml = source.magic.lstrip(codecs.BOM_UTF8 + b" \r\n").startswith((b"<?xml", b"<rdf:"))
    syntax = pyoxigraph.RdfFormat.from_extension(
        "rdf" if xml else SYNTAXES.get(source.suffix, "ttl")
    )
    stream = source.stream
    if encoding and codecs.lookup(encoding).name != "utf-8" and not xml:
        stream = io.BytesIO("\n".join(source.chunks()).encode())
    elif source.magic.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    try:
        yield from pyoxigraph.parse(stream, syntax, base_iri=BASE, lenient=True)
    except SyntaxError as error:
        raise InputError(
            f"{source.name} is not valid {syntax} in UTF-8 ({first_line(error)}). Mend it, give "
            "its --encoding, or give it the right extension: .ttl, .nt or .rdf."
        ) from error


def triple_batches(path: str | os.PathLike[str]) -> Iterator[pa.Table]:
    """``triples`` as tables with ``COLUMNS``, composed (NFC). There is at least one."""
    parts = batched(triples(path), BATCH_TRIPLES, strict=False)
    yield _table(next(parts, ()))
    yield from map(_table, parts)


def _table(rows: tuple[Triple, ...]) -> pa.Table:
    *texts, literal = zip(*rows, strict=True) if rows else [()] * len(COLUMNS)
    columns = [*(composed(text_column(column)) for column in texts), arrow(np.array(literal, bool))]
    return pa.Table.from_arrays(columns, COLUMNS)
