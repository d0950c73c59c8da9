"""Reads predictions to be measured: ours, another tool's table, or fastText's output."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats.cells import (
    as_text,
    is_list,
    is_text,
    list_items,
    null_if_empty,
    simplified,
    value_column,
)
from echosql.formats.documents import forms
from echosql.formats.documents.columns import find, missing
from echosql.formats.documents.labels import Labels
from echosql.formats.files import expand, is_path, opened
from echosql.formats.options import DEFAULTS, ReadOptions
from echosql.formats.readers import lines, read_table
from echosql.formats.readers.detect import declared_format
from echosql.runtime.arrays import arrow_lists, flat, whole

ROLES = {
    "id": ["id"],
    "predicted": ["predicted"],
    "ranking": ["ranking"],
    "scores": ["scores", "score"],
}


def read_predictions(source: object, options: ReadOptions = DEFAULTS) -> pa.Table:
    """Whichever of ``id``, ``predicted``, ``ranking`` and ``scores`` a table of results has."""
    table = _from_fasttext(source, options)
    if table is None:
        reading = ReadOptions(encoding=options.encoding)
        table = read_table(source, reading, [*ROLES, "labels", "label"])
    name, names = "The table of predictions", table.schema.names
    if {"rank", "label", "accepted"} <= set(names):
        raise InputError("The predictions are a review sheet. Predict again without --long.")
    found = {role: find(names, usual, name) for role, usual in ROLES.items()}
    if not (found["predicted"] or found["ranking"]):
        found["predicted"] = find(names, ["labels", "label"], name)
    if not (found["predicted"] or found["ranking"]):
        raise missing("column 'predicted' or 'ranking'", names, name, "Rename the labels' column")
    submission = names == ["Id", "Predicted"]
    labels = Labels(ReadOptions(label_separator=" " if submission else options.label_separator))
    columns = {role: whole(table[column]) for role, column in found.items() if column}
    for role in columns.keys() & {"predicted", "ranking"}:
        offsets, items = labels.parse(simplified(columns[role]), role, "the predictions")
        items = forms.whole(items) if forms.are_whole(items) else items
        columns[role] = labels.clean((offsets, items), "the predictions")
    if "id" in columns and is_text(columns["id"].type) and forms.are_whole(columns["id"]):
        columns["id"] = forms.whole(columns["id"])
    if "scores" in columns:
        columns["scores"] = _scores(columns["scores"])
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _from_fasttext(source: object, options: ReadOptions) -> pa.Table | None:
    """A line for each document: ``__label__a __label__b``, or a score after each label."""
    paths = expand(source) if is_path(source) else []
    if len(paths) != 1 or not paths[0].is_file():  # A pipe could not be opened a second time.
        return None
    with opened(paths[0], options.encoding) as file:
        if declared_format(file):
            return None
        prefix = lines.label_prefix(file, options)
        if not "".join(file.filled).lstrip().startswith(prefix):
            lines.refuse_other_prefix(file, sure=True)
            return None
        rows = [re.findall(f"[^{lines.SPACES}]+", line) for line in file.lines()]
    ends = "" if options.label_separator == "none" else ",;"
    ranking = [
        [it[len(prefix) :].rstrip(ends) for it in row if it.startswith(prefix)] for row in rows
    ]
    scores = [[it for it in row if not it.startswith(prefix)] for row in rows]
    columns = {"ranking": ranking, "scores": scores} if any(scores) else {"ranking": ranking}
    return pa.Table.from_arrays(list(map(value_column, columns.values())), list(columns))


def _scores(column: pa.Array) -> pa.Array:
    if not is_list(column.type):
        text = pc.replace_substring_regex(
            as_text(column, "The scores column"), r"^(0),(\d+)$", r"\1.\2"
        )
        bare = pc.utf8_trim(text, "[] ")
        column = pc.split_pattern_regex(null_if_empty(bare), r"[\s,;|]+")
    offsets, items = list_items(column)
    try:
        scores = items.cast(pa.float64())
    except pa.ArrowException as error:
        raise InputError(f"The predictions' scores must be numbers ({error}).") from error
    if scores.null_count:
        return arrow_lists(offsets, scores)
    # fastText adds 0.00001 to each probability, and so prints 1.00001.
    values = flat(scores, np.float64)
    return arrow_lists(offsets, values.clip(max=1) if values.max(initial=0) < 1.0001 else values)
