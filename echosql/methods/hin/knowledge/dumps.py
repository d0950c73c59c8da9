"""Streams RDF into a knowledge base: Wikidata's and Freebase's dumps, SKOS, or any other."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats.cells import matching
from echosql.formats.files import Source, opened
from echosql.formats.rdf import SYNTAXES, triple_batches
from echosql.notices import progress, warn
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, as_table, columns_of

CHUNK_BYTES = 16 << 20
FREEBASE = "http://rdf.freebase.com/ns/"
ROLES = frozendict(
    {
        "name": ("label", "prefLabel", "name", "/type/object/name"),
        "alias": ("altLabel", "hiddenLabel", "alternateName", "/common/topic/alias"),
        "type": ("type", "/type/object/type"),
        "instance": ("P31",),
        "broader": ("broader", "subClassOf", "P279", "/freebase/type_hints/included_types"),
        "narrower": ("narrower",),
    }
)
"""Predicates by their last part. Any other is a link; an ``instance`` is a type and a link."""
BOOKKEEPING = re.compile(
    rf"{FREEBASE}(type|common|freebase|user|dataworld)\.|http://rdf\.freebase\.com/key/"
    rf"|http://wikiba\.se/|http://www\.wikidata\.org/prop/(?!direct/)|.*[/#](inScheme|topConceptOf"
    r"|hasTopConcept|dateModified|modified|created|version|onProperty|someValuesFrom)$"
)
"""Predicates about the records, not about what they describe."""

_IRI, _TEXT = r'<[^<>"\x00- ]*>', r'"(?:[^"\\\x00]|\\.)*"'
_NODE = rf"(?:{_IRI}|_:[^\x00- ]+)"
# Freebase writes numbers and truth values bare, as Turtle does.
_OBJECT = rf"(?:{_NODE}|{_TEXT}(?:@[\w-]+|\^\^{_IRI})?|[-+\d][-+\d.eE]*|true|false)"
STATEMENT = rf"^\s*{_NODE}\s+{_IRI}\s+{_OBJECT}(?:\s+{_NODE})?\s*\.\s*(?:#.*\s*)?$"
"""A line of N-Triples, or of N-Quads, whose graph is ignored."""
NOTHING = r"^\s*(?:#.*\s*)?$"


def role(predicate: str) -> tuple[str, str] | None:
    """What a predicate says of its subject, and its name as a relation; None if it is of no use."""
    name = re.split("[/#]", predicate)[-1]
    if predicate.startswith(FREEBASE):
        name = "/" + name.replace(".", "/")
    found = next((role for role, names in ROLES.items() if name in names), None)
    if found is None and BOOKKEEPING.match(predicate):
        return None
    return found or "link", "broader" if found == "narrower" else name


def read(path: Path, base: Store, language: str, runner: Runner) -> int:
    """Add a file's statements to a base. Returns the number of bad lines, which are skipped."""
    with opened(path) as source:
        if _is_n_triples(source):
            return _read_lines(source, base, language, runner)
    for statements in triple_batches(path):
        predicates = _predicates(statements["predicate"])
        base.run(
            "hin/base/statements", statements=statements, predicates=predicates, language=language
        )
    return 0


def _is_n_triples(source: Source) -> bool:
    """By its extension or, since Freebase's dump has none, by its first lines. A pipe, which
    can be opened only once, must be N-Triples."""
    if not source.path.is_file():
        return True
    if source.suffix in SYNTAXES:
        return SYNTAXES[source.suffix] == "nt"
    head = source.stream.peek(4096)[:4096].decode("utf-8-sig", "replace").splitlines()
    lines = [line for line in head if not re.match(NOTHING, line)]
    return 2 * sum(bool(re.match(STATEMENT, line)) for line in lines) > len(lines)


def _predicates(column: arrays.Column) -> pa.Table:
    """``predicate``, ``role`` and ``relation``, for each distinct one that is of use."""
    found = {iri: known for iri in pc.unique(column).to_pylist() if (known := role(iri))}
    return as_table(
        predicate=arrays.strings(list(found)),
        role=arrays.strings([known[0] for known in found.values()]),
        relation=arrays.strings([known[1] for known in found.values()]),
    )


def _read_lines(source: Source, base: Store, language: str, runner: Runner) -> int:
    n_lines, n_bad, first_bad = 0, 0, 0
    with progress(f"Reading {source.name}") as advance:
        for lines, predicates, size, bad in runner.map(_split, _chunks(source)):
            statements = as_table(**columns_of(base.query("hin/base/n_triples", lines=lines)))
            base.run(
                "hin/base/statements",
                statements=statements,
                predicates=predicates,
                language=language,
            )
            if len(bad) and not n_bad:
                first_bad = n_lines + bad[0] + 1
            n_lines, n_bad = n_lines + size, n_bad + len(bad)
            advance(size)
    if n_bad:
        warn(
            f"{source.name}: skipped {n_bad:,} lines that are not N-Triples, "
            f"such as line {first_bad:,}."
        )
    return n_bad


def _chunks(source: Source) -> Iterator[bytes]:
    """The file in whole lines. A decompressor raises an error of its own if it is cut short."""
    chunk = source.stream.read(CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
    if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{source.name} is in UTF-16, and N-Triples must be UTF-8. Save it so.")
    while chunk:
        chunk, following = (
            chunk + source.stream.readline(CHUNK_BYTES),
            source.stream.read(CHUNK_BYTES),
        )
        if not chunk.endswith(b"\n"):
            last = chunk.rpartition(b"\n")[2].decode(errors="replace")
            if not (following or re.match(STATEMENT, last) or re.match(NOTHING, last)):
                raise InputError(
                    f"{source.name} ends in the middle of a statement, so it is cut short. "
                    "Fetch it again."
                )
            chunk += b"\n"
        yield chunk
        chunk = following


def _lines(chunk: bytes) -> pa.Array:
    """Each line with its end. A byte that is not UTF-8 becomes a zero, which spoils its line."""
    data = np.frombuffer(chunk, np.uint8)
    lines = arrays.arrow_strings(np.r_[0, np.flatnonzero(data == ord("\n")) + 1], data)
    with suppress(pa.ArrowInvalid):
        lines.validate(full=True)
        return lines
    return _lines(chunk.decode(errors="replace").replace("\ufffd", "\0").encode())


def _split(chunk: bytes) -> tuple[pa.Table, pa.Table, int, list[int]]:
    """The statements, cut in three; their predicates; the number of lines; and the bad ones."""
    lines = _lines(chunk)
    sound = matching(lines, STATEMENT)
    others = np.flatnonzero(~sound)
    blank = matching(lines.take(arrays.arrow(others)), NOTHING)
    # A subject and a predicate hold no white space, so a line is cut where its first words start.
    (offsets, data), size = arrays.utf8(lines), np.count_nonzero(sound)
    starts = np.flatnonzero(np.diff(data > ord(" "), prepend=False))[::2]
    first = starts.searchsorted(offsets[:-1][sound])
    bounds = np.c_[starts[first], starts[first + 1], starts[first + 2], offsets[1:][sound]]
    pieces = arrays.arrow_strings(np.append(bounds, len(data)), data)
    subject, predicate, rest = (
        pieces.take(arrays.arrow(4 * np.arange(size) + at)) for at in range(3)
    )
    subject, predicate = (pc.ascii_trim(name, "<> \t") for name in (subject, predicate))
    cut = as_table(subject=subject, predicate=predicate, rest=rest)
    return cut, _predicates(predicate), len(lines), others[~blank].tolist()
