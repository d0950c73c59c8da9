"""Turns the rows of one table into documents, once its columns have their roles."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError, LimitError
from echosql.formats import cells
from echosql.formats.cells import TEXT, Lists, as_text, constant, is_list, is_text, null_where
from echosql.formats.documents import evidence, forms
from echosql.formats.documents.columns import FEATURES, Columns, column
from echosql.formats.documents.forms import LEVELS, MARKS, WHOLE
from echosql.formats.documents.labels import Labels
from echosql.formats.options import MAX_DOCUMENT_BYTES, ReadOptions
from echosql.formats.readers import Table
from echosql.formats.readers.sparse import clean_features
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow, arrow_lists
from echosql.types import Array


def no_labels(count: int) -> pa.Array:
    """The ``labels`` of so many unlabelled documents."""
    offsets = arrow(np.zeros(count + 1, np.int32))
    return pa.ListArray.from_arrays(offsets, pa.nulls(0, pa.string()))


def refuse_long(lengths: Array, name: str, above: int = 0) -> None:
    """Raises if a text has too many bytes. ``above`` documents of ``name`` came before these."""
    if len(lengths) and lengths.max() > MAX_DOCUMENT_BYTES:
        raise LimitError(
            f"Document {above + int(lengths.argmax()) + 1:,} of {name} has {lengths.max():,} "
            f"bytes, past the limit of {MAX_DOCUMENT_BYTES:,}. Split or shorten it."
        )


@dataclass
class Rows:
    """Cleans one table's batches in their order."""

    table: Table
    options: ReadOptions
    labels: Labels
    tally: Tally
    learned: set[str]
    """What the model's documents and earlier inputs showed: forms, and ``decimal`` and a role."""
    vector_length: int
    above: int = 0
    """How many rows have been cleaned."""

    def possible(self, batch: pa.RecordBatch, columns: Columns) -> set[str]:
        """The ``forms`` that a batch leaves possible."""
        if self.table.kind in ("folders", "file", "marc"):
            return set()
        parsed = self._parsed(batch, columns)
        texts = [("label", name, items) for name, (_, items) in parsed.items()]
        if columns.id and is_text((ids := column(batch, columns.id)).type):
            texts.append(("id", columns.id, ids))
        found = set()
        for role, name, values in texts if self.table.kind != "arrays" else ():
            if f"decimal {role}" not in self.learned and forms.are_whole(values):
                found.add(WHOLE + name)
        if columns.accepted or not parsed or not (self.table.named or self.table.kind == "arrays"):
            return found
        lists, several = forms.merged(list(parsed.values())), len(parsed) > 1
        # [0, 1] could also be the classes 0 and 1, as it is if the model has taken it so.
        trained = bool(self.options.remembered) and MARKS not in self.learned
        least = 3 if trained or not self.table.named else 2
        if forms.ticks(lists[1]).all() if several else forms.are_one_hot(lists, least):
            found.add(MARKS)
        # The separator may be known only from labels that were paths already.
        asked = self.options.path_separator or LEVELS in self.learned
        if asked and not (several or forms.has_mark(lists[1], self.labels.path_mark).any()):
            found |= set() if self.options.value("label_separator") else {LEVELS}
        return found

    def _parsed(self, batch: pa.RecordBatch, columns: Columns) -> dict[str, Lists]:
        several = len(columns.labels) > 1
        single = bool(columns.accepted or (several and self.labels.path_mark))
        found = {}
        for name in columns.labels:
            values = column(batch, name)
            if several and is_text(values.type):  # An empty cell keeps its place.
                values = values.cast(TEXT).fill_null(constant(""))
            found[name] = self.labels.parse(values, name, self.table.name, single)
        return found

    def clean(self, batch: pa.RecordBatch, columns: Columns, form: set[str]) -> dict[str, pa.Array]:
        """The columns of ``Documents``. ``form`` is what was ``possible`` in every batch."""
        name = self.table.name
        found = {"id": pa.nulls(len(batch), pa.string()), "labels": no_labels(len(batch))}
        if columns.id:
            found["id"] = _ids(column(batch, columns.id), name)
            if is_text(found["id"].type):
                found["id"] = self._numbers(found["id"], "id", WHOLE + columns.id in form)
        if columns.labels:
            found["labels"] = self.labels.clean(self._labels(batch, columns, form), name)
        if columns.features:
            indices, values = (batch[feature] for feature in FEATURES)
            features = clean_features(indices, values, name, self.above, self.tally)
            found.update(zip(FEATURES, features, strict=True))
        elif columns.text:
            found["text"] = _text(batch, columns.text, name)
            refuse_long(cells.byte_lengths(found["text"]), name, self.above)
        elif (columns.fields or columns.vector) and not self.options.recalled("text_column"):
            found["text"] = pa.nulls(len(batch), TEXT)
        found |= self._evidence(batch, columns)
        found |= {f"keep:{asked}": column(batch, it) for asked, it in columns.kept.items()}
        self.above += len(batch)
        return found

    def _numbers(self, values: pa.Array, role: str, whole: bool) -> pa.Array:
        """Labels or ids without ``.0``, if they are ``whole``. If not, later ones keep it too."""
        if whole:
            return forms.whole(values)
        if f"decimal {role}" not in self.learned and cells.has_any(values, b"."):
            dotted = values.filter(pc.ends_with(values, ".0"))
            if cells.matching(dotted, forms.WHOLE_NUMBER).any():
                self.learned.add(f"decimal {role}")
        return values

    def _labels(self, batch: pa.RecordBatch, columns: Columns, form: set[str]) -> Lists:
        parsed, several = self._parsed(batch, columns), len(columns.labels) > 1
        if MARKS in form:
            lists = forms.merged(list(parsed.values()))
            offsets, items = forms.marked(lists, self._classes() if several else None)
            self.learned.update([MARKS] if len(items) else [])
            unmarked = (np.diff(offsets) == 0) & (np.diff(lists[0]) > 1)
            self.tally.add("Rows that mark no class, read as unlabelled", int(unmarked.sum()))
            return offsets, items
        lists = forms.merged(
            [
                (offsets, self._numbers(items, "label", WHOLE + name in form))
                for name, (offsets, items) in parsed.items()
            ]
        )
        if LEVELS in form or (several and self.labels.path_mark):
            self.learned.update([LEVELS] if np.diff(lists[0]).max(initial=0) > 1 else [])
            separator = self.options.value("path_separator")
            return forms.as_paths(lists, separator, self.table.name, self.above)
        if several:
            self._refuse_mixed(parsed)
        return lists

    def _classes(self) -> list[str]:
        """The labels that columns stand for, as the model or else the user spells their names."""
        recalled = self.options.recalled("label_column")
        spellings = {cells.key(name): name for name in recalled}
        names = self.options.values("label_column")
        return [
            name if name in recalled else spellings.get(cells.key(name), name) for name in names
        ]

    def _refuse_mixed(self, parsed: dict[str, Lists]) -> None:
        """Columns that all have some yes or no, and other values too, may or may not be classes."""
        said = {name: forms.ticks(items) for name, (_, items) in parsed.items()}
        filled = {name: cells.byte_lengths(items) > 0 for name, (_, items) in parsed.items()}
        if 2 * sum((said[it] & filled[it]).sum() for it in said) < sum(map(sum, filled.values())):
            return
        for name, (_, items) in parsed.items():
            if not said[name].all():
                raise InputError(
                    f"The label columns of {self.table.name} mostly say yes or no, but "
                    f"{quoted(name)} has {quoted(cells.example(items, ~said[name]))}. For a class "
                    "a column, write only 0 or 1; if they hold labels, join them in one column."
                )

    def _evidence(self, batch: pa.RecordBatch, columns: Columns) -> dict[str, pa.Array]:
        def place(row: int) -> str:
            return f"{self.table.name}, row {self.above + row + 1:,} of its data"

        found = {}
        if columns.fields:
            values = {name: column(batch, it) for name, it in columns.fields.items()}
            found["fields"] = evidence.fields(values, self.table.name, self.learned)
        if columns.vector:
            found["vector"], self.vector_length = evidence.vectors(
                column(batch, columns.vector), columns.vector, self.vector_length, place
            )
        if columns.weight:
            found["weight"] = evidence.weights(column(batch, columns.weight), columns.weight, place)
        if columns.picked:
            why = as_text(column(batch, columns.picked), "The column 'picked'")
            drawn = arrow(cells.matching(why, r"(?i)^\s*random\s*$"))
            found["random"] = null_where(drawn, ~cells.matching(why, r"\S"))
        return found


def _ids(ids: pa.Array, name: str) -> pa.Array:
    if pa.types.is_nested(ids.type):
        raise InputError(f"The ids in {name} are of type {ids.type}. Give another --id-column.")
    if pa.types.is_floating(ids.type):
        return null_where(ids, cells.truths(pc.is_nan(ids)))
    if not (is_text(ids.type) or pa.types.is_null(ids.type)):
        return ids
    ids = pc.utf8_trim(cells.composed(as_text(ids, f"The id column of {name}")), cells.BLANKS)
    return cells.null_if_empty(ids).cast(pa.string())


def _text(batch: pa.RecordBatch, names: list[str], source: str) -> pa.Array:
    """Several columns are the lines of one text, and an empty one keeps its line."""
    lines = []
    for name in names:
        values, what = column(batch, name), f"The text column {quoted(name)} of {source}"
        if is_list(values.type):
            offsets, items = cells.list_items(values)
            words = arrow_lists(offsets, as_text(items, what).fill_null(constant("")))
            values = null_where(pc.binary_join(words, constant(" ")), cells.missing(values))
        lines.append(as_text(values, what))
    if len(lines) == 1:
        return lines[0]
    absent = np.logical_and.reduce([cells.missing(line) for line in lines])
    return null_where(cells.joined(*lines, separator="\n", nulls="replace").cast(TEXT), absent)
