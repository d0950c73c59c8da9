"""Reads RDF as a table of triples. The parser fetches nothing: no import, context or entity."""

import os

import numpy as np
import pyarrow as pa

from echosql.errors import InputError, MissingExtraError
from echosql.formats.cells import composed, text_column
from echosql.formats.files import expand, first_line, opened, suffix_of
from echosql.runtime.arrays import arrow

SYNTAXES = {
    ".ttl": "ttl",
    ".n3": "ttl",
    ".skos": "ttl",
    ".nt": "nt",
    ".rdf": "rdf",
    ".owl": "rdf",
    ".xml": "rdf",
}
# Relative names must not depend on where the file lies.
BASE = "relative:/"


def is_rdf(path: str | os.PathLike[str]) -> bool:
    return suffix_of(path) in SYNTAXES


def read_triples(path: str | os.PathLike[str]) -> pa.Table:
    """``subject``, ``predicate``, ``object``, its ``language`` or "", and if it is ``literal``."""
    try:
        import pyoxigraph
    except ImportError:
        raise MissingExtraError("Reading SKOS or other RDF", "rdf") from None
    blanks: dict[str, str] = {}

    def name(term: object) -> str:
        if isinstance(term, pyoxigraph.BlankNode):  # The parser's own names are random.
            return blanks.setdefault(term.value, f"_:{len(blanks)}")
        return getattr(term, "value", None) or ""

    rows = []
    for file in expand(path):
        with opened(file) as source:
            xml = source.magic.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"<?xml", b"<rdf:"))
            syntax = "rdf" if xml else SYNTAXES.get(source.suffix, "ttl")
            if source.magic.startswith(b"\xef\xbb\xbf"):
                source.stream.read(3)
            syntax_format = pyoxigraph.RdfFormat.from_extension(syntax)
            try:
                rows += [
                    (
                        name(triple.subject).removeprefix(BASE),
                        triple.predicate.value,
                        name(triple.object).removeprefix(BASE),
                        getattr(triple.object, "language", None) or "",
                        isinstance(triple.object, pyoxigraph.Literal),
                    )
                    for triple in pyoxigraph.parse(
                        source.stream, syntax_format, base_iri=BASE, lenient=True
                    )
                ]
            except SyntaxError as error:
                raise InputError(
                    f"{source.name} is not valid {syntax_format} ({first_line(error)}). Mend it, "
                    "or give it the right extension: .ttl, .nt or .rdf."
                ) from error
    *texts, literal = zip(*rows, strict=True) if rows else [()] * 5
    return pa.Table.from_arrays(
        [*(composed(text_column(column)) for column in texts), arrow(np.array(literal, bool))],
        ["subject", "predicate", "object", "language", "literal"],
    )
