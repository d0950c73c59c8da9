"""The one place where the tables of any reader become batches of documents."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats import cells
from echosql.formats.documents import forms, review
from echosql.formats.documents.columns import Columns, choose, column, flag, missing, paths
from echosql.formats.documents.labels import Labels
from echosql.formats.documents.rows import Rows
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS, Purpose, ReadOptions
from echosql.formats.readers import Table
from echosql.formats.tally import Tally, quoted
from echosql.notices import inform
from echosql.runtime.arrays import list_offsets, rows_of
from echosql.types import NO_CLASS, Documents

SEPARATORS = ("label_separator", "path_separator", "label_prefix")


class Cleaner:
    """Cleans the inputs of one stream, and remembers what must be said of them all.

    ``several`` says that there is more than one input, so that one may lack labels. With
    ``unlabelled``, all may.
    """

    def __init__(
        self, options: ReadOptions, purpose: Purpose, several: bool, unlabelled: bool = False
    ) -> None:
        self.tally = Tally()
        self.reading: dict[str, str | list[str]] = {}
        """What a model should remember: ``DocumentStream.reading``. Whole after ``finish``."""
        self._options, self._purpose, self._several = options, purpose, several
        self._labels = Labels(options)
        self._learned = set(options.recalled("forms"))
        self._vector_length = int(options.value("vector_length") or 0)
        self._id_type: pa.DataType | None = None
        self._features: bool | None = None
        self._needs_labels = purpose in ("train", "evaluate") and not unlabelled
        self._unlabelled: dict[str, InputError] = {}
        """The inputs without a label column, each with the error to give if no other has one."""
        self._unused: dict[str, None] = {}
        self._found: set[str] = set()
        """The keys of the fields that some input had, and the roles of other optional columns."""

    def documents(self, table: Table) -> Iterator[Documents]:
        """One input's documents. A review sheet's come once all its rows are read."""
        parts = self._cleaned(table)
        if (first := next(parts, None)) is None:
            return
        parts = chain([first], parts)
        if first[1] is None:
            batches = (batch for batch, _ in parts)
        else:
            batches = (it for it in [review.gather(parts, table.name, self.tally)] if it)
        for batch in batches:
            _refuse_mixed_none(batch, table.name)
            yield from _bounded(batch)

    def needed(self, schema: pa.Schema, name: str) -> list[str]:
        """The columns to read. With no labels it is all, for the message that lists them."""
        columns = choose(schema, self._options, self._purpose, name)
        self._note_unused(columns)
        return columns.needed if columns.labels or self._purpose == "predict" else columns.names

    def absorb(self, other: Cleaner) -> None:
        """Takes over what another has to say of a later part of the same table."""
        self.tally.absorb(other.tally)
        self._labels.absorb(other._labels)
        self._learned |= other._learned
        if len(lengths := {self._vector_length, other._vector_length} - {0}) > 1:
            raise InputError(f"The vectors have the lengths {sorted(lengths)}. Give them all one.")
        self._vector_length = max(lengths, default=0)

    def finish(self) -> list[tuple[str, str]]:
        """Gives the notices, and completes ``reading``. Returns the edges that labels imply."""
        if self._needs_labels and self._unlabelled:
            raise next(iter(self._unlabelled.values()))
        self._check_optional()
        kind = "Inputs with no label column, read as unlabelled"
        self.tally.add(kind, len(self._unlabelled), self._unlabelled)
        edges = self._labels.finish(self.tally)
        self.tally.report()
        if self._unused and self._purpose == "train":
            shown = ", ".join(map(quoted, list(self._unused)[:10])) + ", …" * (
                len(self._unused) > 10
            )
            inform(f"Columns not used: {shown}. --text-column or --field-column would add one.")
        options = self._options
        found: dict[str, str | list[str]] = {
            it: options.value(it) for it in (*SEPARATORS, "vector_column", "weight_column")
        }
        found |= {"field_column": options.values("field_column"), "forms": sorted(self._learned)}
        found["vector_length"] = str(self._vector_length or "")
        self.reading.update({name: value for name, value in found.items() if value})
        return edges

    def _check_optional(self) -> None:
        """Refuses fields, vectors and weights that the user named and no input had."""
        stored = self._purpose in ("train", "learn")
        for option in ("field_column", "vector_column", *["weight_column"] * stored):
            absent = [it for it in self._options.values(option) if cells.key(it) not in self._found]
            if absent and self._options.given(option) and self._features is not None:
                raise InputError(
                    f"No input has the column {quoted(absent[0])}. Give {flag(option)} a column "
                    "of a table, or leave it out."
                )
            # Where all fields are missing from an input to classify, the classifier says so.
            some = len(absent) < len(self._options.values(option))
            if option != "weight_column" and (some or (stored and self._features is not None)):
                kind = "Columns that the model uses and the input lacks, taken as missing"
                self.tally.add(kind, len(absent), map(quoted, absent))

    def _cleaned(self, table: Table) -> Iterator[tuple[Documents, pa.Array | None]]:
        """Each batch, and the column ``accepted`` if the table is a review sheet."""
        options, length = self._options, self._vector_length
        rows = Rows(table, options, self._labels, self.tally, self._learned, length)
        for batch, columns, form in forms.settled(self._with_columns(table), rows.possible):
            found = rows.clean(batch, columns, form)
            found["id"] = self._one_type(found["id"], table.name)
            self._vector_length = rows.vector_length
            marks = column(batch, columns.accepted) if columns.accepted else None
            yield pa.RecordBatch.from_arrays(list(found.values()), list(found)), marks

    def _with_columns(self, table: Table) -> Iterator[tuple[pa.RecordBatch, Columns]]:
        schema = None
        for whole in table.batches:
            if whole.schema != schema:
                schema, columns = whole.schema, self._choose(whole, table)
            for start in range(0, len(whole), BATCH_ROWS):
                yield whole.slice(start, BATCH_ROWS), columns

    def _choose(self, batch: pa.RecordBatch, table: Table) -> Columns:
        options, growing = self._options, table.kind == "jsonl"
        if not table.named:  # Options that name columns are for the other inputs.
            ids = "none" if options.id_column == "none" else None
            options = ReadOptions(id_column=ids, keep_column=options.keep_column)
        columns = choose(batch.schema, options, self._purpose, table.name, growing)
        self._describe(columns, table)
        if columns.labels:
            self._needs_labels = False
            self._unlabelled.pop(table.name, None)
        elif self._purpose != "predict":
            self._unlabelled[table.name] = _unlabelled(batch, table)
            if self._needs_labels and not (self._several or growing):
                raise self._unlabelled[table.name]
        if columns.text or columns.features:
            if self._features not in (None, columns.features):
                raise InputError(
                    f"Text and numbered features cannot be mixed, and {table.name} differs from "
                    "the inputs before it. Give inputs of one kind."
                )
            self._features = columns.features
        return columns

    def _describe(self, columns: Columns, table: Table) -> None:
        """Says how a table is read, and notes its columns' roles."""
        described = f": {columns}" if table.named else ""
        if table.kind == "lines":
            described = ", a document on each. For a file that is one document, give --format file"
        if table.kind != "arrays":  # They leave nothing to choose.
            kind = "a review sheet" if columns.accepted else table.kind
            self.tally.inform(table.name, f"as {kind}{described}")
        optional = filter(None, [*columns.fields, columns.vector, columns.weight])
        self._found.update(map(cells.key, optional))
        if table.named and not columns.accepted:
            self._note_unused(columns)
            ids = "none" if self._options.id_column == "none" else columns.id
            classes = self._options.values("label_column")
            labels = classes if len(columns.labels) > 1 else columns.labels
            roles = {"text_column": columns.text, "label_column": labels}
            for role, names in (roles | {"id_column": [ids] if ids else []}).items():
                # A number is a place in one file, and says nothing of the next.
                if names and (table.kind not in ("csv", "tsv") or columns.names[0] != "1"):
                    self.reading.setdefault(role, names[0] if len(names) == 1 else names)

    def _note_unused(self, columns: Columns) -> None:
        unused = set(columns.names).difference(columns.needed, ["id"])
        self._unused.update(
            {it: None for it in columns.names if it in unused and not columns.accepted}
        )

    def _one_type(self, ids: pa.Array, name: str) -> pa.Array:
        """Ids in the first batch's type, since results have one column for them."""
        if self._purpose != "predict":  # A model holds ids as text, spelled as in results.
            simple = cells.is_text(ids.type) or pa.types.is_integer(ids.type)
            return ids if simple else cells.plain(ids).cast(pa.string())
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


def _unlabelled(batch: pa.RecordBatch, table: Table) -> InputError:
    """The error for a table that has no label column. It names any columns of yes and no."""
    if not table.named and table.kind != "arrays":
        return InputError(
            f"No labelled row was read: {table.name} looks like plain text. Give a table with a "
            "header, or name the file's format with --format."
        )
    ticked = [
        f"--label-column {quoted(name)}"
        for name, values in zip(batch.schema.names, batch[:100].columns, strict=True)
        if not pa.types.is_nested(values.type) and values.null_count < len(values)
        if forms.ticks(cells.plain(cells.simplified(values))).all()
    ]
    remedy = "Name the labels' column with --label-column"
    if len(ticked) > 1:
        remedy += f". If each column of 0 and 1 is a class, repeat it: {' '.join(ticked[:20])}"
    else:
        remedy += ". For a column for each level of a path, repeat it and give --path-separator"
    what = "column named 'labels' or 'label', so no labelled row was read"
    return missing(what, list(paths(list(batch.schema))), table.name, remedy)


def _refuse_mixed_none(batch: Documents, name: str) -> None:
    """A document that belongs to no class can have no other label."""
    offsets, labels = cells.list_items(batch["labels"])
    if not cells.starting(labels, NO_CLASS[0]).any():
        return
    reserved = cells.truths(pc.equal(labels, cells.constant(NO_CLASS).cast(pa.string())))
    rows = rows_of(offsets)[reserved]
    for row in rows[np.diff(offsets)[rows] > 1].tolist():
        given = " and ".join(map(quoted, batch["labels"][row].as_py()))
        which = next((it[row] for it in (batch["id"], batch.columns[-1]) if it[row].is_valid), "")
        raise InputError(
            f"In {name}, the document {quoted(which)} has the labels {given}. "
            f"{NO_CLASS} says that it belongs to no class, so give it alone or not at all."
        )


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
