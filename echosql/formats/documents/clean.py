"""The one place where the batches of any reader become batches of documents."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError, LimitError
from echosql.formats.cells import (
    BLANKS,
    TEXT,
    as_text,
    byte_lengths,
    composed,
    constant,
    is_list,
    is_text,
    joined,
    list_items,
    null_if_empty,
    null_where,
    plain,
    truths,
)
from echosql.formats.documents import review
from echosql.formats.documents.columns import FEATURES, Columns, choose, missing
from echosql.formats.documents.labels import Labels
from echosql.formats.options import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_DOCUMENT_BYTES,
    Purpose,
    ReadOptions,
)
from echosql.formats.readers import Table
from echosql.formats.readers.sparse import clean_features
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow, arrow_lists, list_offsets
from echosql.types import Documents


def no_labels(count: int) -> pa.Array:
    offsets = arrow(np.zeros(count + 1, np.int32))
    return pa.ListArray.from_arrays(offsets, pa.nulls(0, pa.string()))


def refuse_long(lengths: np.ndarray, name: str, above: int = 0) -> None:
    if len(lengths) and lengths.max() > MAX_DOCUMENT_BYTES:
        raise LimitError(
            f"Document {above + int(lengths.argmax()) + 1:,} of {name} has {lengths.max():,} "
            f"bytes, past the limit of {MAX_DOCUMENT_BYTES:,}. Split or shorten it."
        )


class Cleaner:
    """Cleans the inputs of one stream, and remembers what must be said of them all."""

    def __init__(self, options: ReadOptions, purpose: Purpose, several: bool) -> None:
        self.tally = Tally()
        self._options, self._purpose, self._several = options, purpose, several
        self._labels = Labels(options)
        self._id_type: pa.DataType | None = None
        self._features: bool | None = None
        self._labelled = purpose == "predict"
        self._unlabelled: dict[str, list[str]] = {}

    def documents(self, table: Table) -> Iterator[Documents]:
        parts = self._parts(table)
        first = next(parts, None)
        if first is None:
            return
        if first[1] is None:
            for batch, _ in chain([first], parts):
                yield from _bounded(batch)
        elif sheet := review.gather(chain([first], parts), table.name, self.tally):
            yield from _bounded(sheet)

    def needed(self, schema: pa.Schema, name: str) -> list[str]:
        """The columns to read. With no labels it is all, for the message that lists them."""
        columns = choose(schema, self._options, self._purpose, name)
        return columns.needed if columns.labels or self._purpose == "predict" else schema.names

    def absorb(self, other: Cleaner) -> None:
        """Take over what another has to say of a later part of the same table."""
        self.tally.absorb(other.tally)
        self._labels.absorb(other._labels)

    def finish(self) -> list[tuple[str, str]]:
        """Give the notices. Returns the edges that the labels imply."""
        if not self._labelled:
            self._refuse_unlabelled()
        kind = "Inputs with no label column, read as unlabelled"
        self.tally.add(kind, len(self._unlabelled), self._unlabelled)
        edges = self._labels.finish(self.tally)
        self.tally.report()
        return edges

    def _refuse_unlabelled(self) -> None:
        if self._purpose == "learn":  # Some methods learn from unlabelled text.
            return
        for name, columns in self._unlabelled.items():
            if not columns:
                raise InputError(
                    f"No labelled row was read: {name} looks like plain text. Give a table with a "
                    "header, or name the file's format with --format."
                )
            raise missing(
                "column named 'labels' or 'label', so no labelled row was read",
                columns,
                name,
                "Name the labels' column with --label-column",
            )

    def _parts(self, table: Table) -> Iterator[tuple[Documents, pa.Array | None]]:
        schema, above = None, 0
        for whole in table.batches:
            if whole.schema != schema:
                schema = whole.schema
                columns = self._choose(schema, table)
            for start in range(0, len(whole), BATCH_ROWS):
                batch = whole.slice(start, BATCH_ROWS)
                marks = batch[columns.accepted] if columns.accepted else None
                yield self._clean(batch, columns, table.name, above), marks
                above += len(batch)

    def _choose(self, schema: pa.Schema, table: Table) -> Columns:
        options = self._options
        if not table.named:  # Options that name columns are for the other inputs.
            ids = "none" if options.id_column == "none" else None
            options = replace(options, text_column=None, label_column=None, id_column=ids)
        columns = choose(schema, options, self._purpose, table.name)
        described = f": {columns}" if table.named else ""
        if table.kind != "arrays":  # They leave nothing to choose.
            kind = "a review sheet" if columns.accepted else table.kind
            self.tally.inform(table.name, f"as {kind}{described}")
        if columns.labels:
            self._labelled = True
            self._unlabelled.pop(table.name, None)
        elif self._purpose != "predict":
            self._unlabelled[table.name] = [] if table.kind == "lines" else schema.names
            if not (self._several or table.kind == "jsonl") or not (
                columns.text or columns.features
            ):
                self._refuse_unlabelled()
        if columns.text or columns.features:
            if self._features not in (None, columns.features):
                raise InputError(
                    f"Text and numbered features cannot be mixed, and {table.name} differs from "
                    "the inputs before it. Give inputs of one kind."
                )
            self._features = columns.features
        return columns

    def _clean(self, batch: pa.RecordBatch, columns: Columns, name: str, above: int) -> Documents:
        ids = _ids(batch[columns.id], name) if columns.id else pa.nulls(len(batch), pa.string())
        result = {"id": self._one_type(ids, name), "labels": no_labels(len(batch))}
        if columns.labels:
            cells, single = batch[columns.labels], bool(columns.accepted)
            result["labels"] = self._labels.clean(cells, columns.labels, name, single)
        if columns.features:
            indices, values = (batch[feature] for feature in FEATURES)
            if not (is_list(indices.type) and is_list(values.type)):
                raise InputError(f"In {name}, 'indices' and 'values' must be lists of numbers.")
            features = clean_features(indices, values, name, above, self.tally)
            result.update(zip(FEATURES, features, strict=True))
        elif columns.text:
            texts = [
                _text(batch[c], f"The text column {quoted(c)} of {name}") for c in columns.text
            ]
            text = texts[0] if len(texts) == 1 else _lines(texts)
            refuse_long(byte_lengths(text), name, above)
            result["text"] = composed(text)
        for asked, column in columns.kept.items():
            kept = batch[column]  # Arrow cannot take rows from string views.
            result[f"keep:{asked}"] = kept.cast(TEXT) if kept.type == pa.string_view() else kept
        return pa.RecordBatch.from_arrays(list(result.values()), list(result))

    def _one_type(self, ids: pa.Array, name: str) -> pa.Array:
        """Ids in the first batch's type, since results have one column for them."""
        if self._purpose != "predict":  # A model holds ids as text, spelled as in results.
            simple = is_text(ids.type) or pa.types.is_integer(ids.type)
            return ids if simple else plain(ids).cast(pa.string())
        if self._id_type is None:
            self._id_type = ids.type
        if ids.type == self._id_type:
            return ids
        try:
            cast = ids.cast(self._id_type)
            if cast.cast(ids.type).equals(ids):
                return cast
        except pa.ArrowException:
            pass
        raise InputError(
            f"The ids in {name} are of type {ids.type}, and earlier ones of type {self._id_type}. "
            "Write all ids the same way, or give the inputs one at a time."
        )


def _ids(ids: pa.Array, name: str) -> pa.Array:
    if pa.types.is_dictionary(ids.type):
        ids = ids.dictionary_decode()
    if pa.types.is_nested(ids.type):
        raise InputError(f"The ids in {name} are of type {ids.type}. Give another --id-column.")
    if pa.types.is_floating(ids.type):
        return null_where(ids, truths(pc.is_nan(ids)))
    if not (is_text(ids.type) or pa.types.is_null(ids.type)):
        return ids
    ids = pc.utf8_trim(composed(as_text(ids, f"The id column of {name}")), BLANKS)
    return null_if_empty(ids).cast(pa.string())


def _text(column: pa.Array, what: str) -> pa.Array:
    if not is_list(column.type):
        return as_text(column, what)
    offsets, items = list_items(column)
    items = as_text(items, what).fill_null(constant(""))
    return null_where(
        pc.binary_join(arrow_lists(offsets, items), constant(" ")), ~truths(column.is_valid())
    )


def _lines(texts: list[pa.Array]) -> pa.Array:
    """Several columns as the lines of one text. An empty one keeps its line."""
    absent = np.logical_and.reduce([~truths(text.is_valid()) for text in texts])
    return null_where(joined(*texts, separator="\n", nulls="replace").cast(TEXT), absent)


def _bounded(batch: Documents) -> Iterator[Documents]:
    """Slices of a few megabytes and a few thousand rows."""
    content = next((batch[name] for name in ("text", "values") if name in batch.schema.names), None)
    ends = np.zeros(len(batch) + 1) if content is None else list_offsets(content)
    budget = 2 * BATCH_BYTES // (8 if "values" in batch.schema.names else 1)
    start = 0
    while start < len(batch):
        stop = int(np.searchsorted(ends, ends[start] + budget, "right")) - 1
        size = min(max(stop - start, 1), BATCH_ROWS)
        yield batch.slice(start, size)
        start += size
