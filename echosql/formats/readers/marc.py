"""Reads MARC 21 records, as XML or binary, into a column for each field that is asked for."""

import codecs
import re
import xml.sax
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched

import pyarrow as pa
lazy import pymarc

from echosql.errors import InputError, MissingExtraError
from echosql.formats.cells import text_column, value_column
from echosql.formats.files import Source, first_line
from echosql.formats.readers.request import Batches, Request

BINARY = rb"\d{5}[a-z ]{5}22\d{5}"
"""The start of a record's leader."""
XML = rb"(?s)\W{0,9}<.*?(?:loc\.gov/MARC21/slim|<(?:\w+:)?(?:data|control)field\s[^>]*tag=)"
FIELD = re.compile(r"(\d{3})\s*\$?([a-z0-9]*)")
"""A tag, and any subfield codes: ``650`` or ``650$a``."""
TEXT_CODES = {"245": "abnp", "520": "ab"}
"""The title, without who is responsible, and the summary."""
SUBJECT_TAGS = r"6\d\d|0[58]\d|072"
RECORDS = 1000


def read_marc(source: Source, request: Request) -> Batches:
    """``id`` is field 001, and ``text`` has the title and the summary on a line each."""
    options, uris = request.options, dict[str, str]()
    names = [name for name in dict.fromkeys(options.columns) if FIELD.fullmatch(name)]
    for records in batched(_records(source, options.encoding), RECORDS, strict=False):
        if not (names or request.blanks):  # So that the message can list them.
            tags = {field.tag for record in records for field in record.fields}
            names = sorted(tag for tag in tags if re.fullmatch(SUBJECT_TAGS, tag))
        lines = ([_text(record, tag) for tag in TEXT_CODES] for record in records)
        columns = {
            "id": text_column([_text(record, "001") for record in records]),
            "text": text_column(["\n".join(both).rstrip("\n") for both in lines]),
        }
        for name in names:
            tag, codes = name[:3], name[3:].strip(" $")
            if name in options.values("text_column") or name == options.value("id_column"):
                columns[name] = text_column([_text(record, tag, codes) for record in records])
            else:
                columns[name] = _headings(records, tag, codes, uris)
        yield pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _values(field: pymarc.Field, codes: str) -> list[str]:
    return [field.data or ""] if field.control_field else field.get_subfields(*codes)


def _text(record: pymarc.Record, tag: str, codes: str = "") -> str:
    codes = codes or TEXT_CODES.get(tag, "abnpt")
    parts = (value.strip() for field in record.get_fields(tag) for value in _values(field, codes))
    return " ".join(parts).rstrip(" /:;=")


def _headings(
    records: Sequence[pymarc.Record], tag: str, codes: str, uris: dict[str, str]
) -> pa.Array:
    """Each record's values of these subfields, or else its headings' URIs ($0) or terms ($a).

    ``uris`` gathers each term's URI, so that a record which gives only the term has the same label.
    """
    fields = [record.get_fields(tag) for record in records]
    if codes:
        return value_column(
            [[_bare(it) for field in row for it in _values(field, codes)] for row in fields]
        )
    rows = [[(_uri(field), [*map(_bare, _values(field, "a"))]) for field in row] for row in fields]
    uris.update({terms[0]: uri for row in rows for uri, terms in row if uri and terms})
    return value_column(
        [
            [
                label
                for uri, terms in row
                for label in ([uri] if uri else map(uris.get, terms, terms))
            ]
            for row in rows
        ]
    )


def _uri(field: pymarc.Field) -> str:
    found = (re.search(r"https?://\S*[^\s.]", value) for value in field.get_subfields("0"))
    return next((uri[0] for uri in found if uri), "")


def _bare(value: str) -> str:
    """Without the punctuation that cataloguing rules put at the end. An initial keeps its stop."""
    return re.sub(r"(?<!\b[A-Z])\.$", "", value.strip().rstrip(" ,;:/"))


def _records(source: Source, encoding: str | None) -> Iterator[pymarc.Record]:
    try:
        handler = pymarc.XmlHandler()  # type: ignore[no-untyped-call]
    except ImportError:
        raise MissingExtraError("Reading MARC records", "marc") from None
    if source.magic[:5].isdigit():
        yield from _binary_records(source, encoding)
        return
    parser = xml.sax.make_parser()  # It fetches no external entity.
    parser.setFeature(xml.sax.handler.feature_namespaces, True)
    parser.setContentHandler(handler)
    assert isinstance(parser, xml.sax.xmlreader.IncrementalParser)
    try:
        for chunk in iter(partial(source.stream.read, 1 << 20), b""):
            parser.feed(chunk)
            yield from (record for record in handler.records if record.fields)
            handler.records.clear()
        parser.close()
    except (xml.sax.SAXException, KeyError, ValueError, pymarc.PymarcException) as error:
        raise InputError(
            f"{source.name} is not valid MARCXML ({first_line(error)}). Export it again."
        ) from error
    yield from (record for record in handler.records if record.fields)


def _binary_records(source: Source, encoding: str | None) -> Iterator[pymarc.Record]:
    """A record is in UTF-8 if its leader says so, and else in ``encoding`` or MARC-8."""
    other = codecs.lookup(encoding).name if encoding else "iso8859-1"  # pymarc's name for MARC-8
    reader = pymarc.MARCReader(source.stream, hide_utf8_warnings=True, file_encoding=other)
    for number, record in enumerate(reader, 1):
        if record is not None:
            yield record
        elif (reader.current_chunk or b"").strip(b"\r\n\x1a ") or source.stream.read(1):
            raise InputError(
                f"{source.name}, record {number:,} is not valid MARC "
                f"({first_line(reader.current_exception)}). Mend it, or give its --encoding."
            )
