"""Decides which columns of a table hold the text, the labels, the id and the other evidence.

Each role goes to the column that the user names, or else to the one that the model remembers, or
else to the one with a usual name.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from echosql.errors import InputError, SettingError
from echosql.formats.cells import is_list, is_text, key, list_items, simplified
from echosql.formats.options import Purpose, ReadOptions
from echosql.formats.tally import quoted
from echosql.runtime.arrays import arrow_lists

TEXT_NAMES = ("text",)
LABEL_NAMES = ("labels", "label", "subject_uris", "subjects")
ID_NAMES = ("id", "document_id")
FEATURES = ("indices", "values")
SHEET_NAMES = ("id", "rank", "label", "name", "score", "suggested", "accepted", "picked", "text")
"""A review sheet's own columns. A field with one of these names is there as ``input_NAME``."""


@dataclass(frozen=True)
class Columns:
    """The columns of one table, by role. One inside another has a dotted name."""

    text: list[str]
    features: bool
    labels: list[str]
    id: str | None
    fields: dict[str, str]
    """Each field's name, and the column that has it."""
    vector: str | None
    weight: str | None
    accepted: str | None
    """In a review sheet, the column that says which rows' labels hold."""
    picked: str | None
    """In a review sheet, the column that says why a document is there."""
    kept: dict[str, str]
    """Each name asked for, and the column that has it."""
    names: list[str]
    """All of the table's columns."""

    @property
    def needed(self) -> list[str]:
        """The table's columns that have a role, or hold a column that has one."""
        used = {*self.text, *self.labels, *self.fields.values(), *self.kept.values()}
        used.update(filter(None, [self.id, self.vector, self.weight, self.accepted, self.picked]))
        used.update(FEATURES if self.features else ())
        inner = used.difference(self.names)
        return [
            name
            for name in dict.fromkeys(self.names)
            if name in used or any(path.startswith(f"{name}.") for path in inner)
        ]

    def __str__(self) -> str:
        roles: dict[str, Sequence[str | None]] = {
            "text": self.text,
            "labels": self.labels,
            "ids": [self.id],
        }
        roles |= {"fields": [*self.fields], "vectors": [self.vector], "weights": [self.weight]}
        return ", ".join(
            f"{role} from {' and '.join(map(quoted, names))}"
            for role, names in roles.items()
            if any(names)
        )


def known_keys(options: ReadOptions) -> set[str]:
    """The names by which a header row is recognised."""
    # A model's classes and fields are left out, as a line of text could be just such a word.
    named = [*replace(options, remembered=frozendict()).columns, *options.recalled("text_column")]
    named += [*options.recalled("id_column"), *options.recalled("label_column")[:1]]
    return {*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES, *map(key, named)} - {"none"}


def find(names: Sequence[str], wanted: Sequence[str], source: str, option: str = "") -> str | None:
    """The one column that has one of the wanted names, if any. ``option`` would choose one."""
    keys = [key(name) for name in wanted]
    found = [name for name in names if key(name) in keys]
    if len(wanted) == 1 and wanted[0] in found:
        found = [name for name in found if name == wanted[0]]
    if len(found) > 1:
        named = option and len(set(found)) > 1
        raise InputError(
            f"{source} has several columns that could be meant: {', '.join(map(quoted, found))}. "
            + (f"Choose one with {option}." if named else "Rename all but one.")
        )
    return found[0] if found else None


def missing(what: str, names: Sequence[str], source: str, remedy: str) -> InputError:
    """The error for a column that a table lacks, which lists those that it has."""
    shown = ", ".join(map(quoted, names[:20])) + (", …" if len(names) > 20 else "")
    return InputError(f"{source} has no {what}. Its columns are: {shown}. {remedy}.")


def flag(option: str) -> str:
    """``--text-column`` for ``text_column``."""
    return "--" + option.replace("_", "-")


def paths(fields: Sequence[pa.Field], above: str = "") -> Iterator[str]:
    """The names of columns, and the dotted names of those inside them."""
    for field in fields:
        yield above + field.name
        inner = field.type.value_type if is_list(field.type) else field.type
        if pa.types.is_struct(inner):
            yield from paths(inner.fields, f"{above}{field.name}.")


def column(batch: pa.RecordBatch, path: str) -> pa.Array:
    """The column with one of the names that ``paths`` gives."""
    return _inside(batch.schema.names, batch.columns, path)


def _inside(names: list[str], columns: list[pa.Array], path: str) -> pa.Array:
    if path in names:
        return simplified(columns[names.index(path)])
    name = max((name for name in names if path.startswith(f"{name}.")), key=len)
    outer = columns[names.index(name)]
    offsets, outer = list_items(outer) if is_list(outer.type) else (None, outer)
    inner = _inside(outer.type.names, outer.flatten(), path[len(name) + 1 :])
    if offsets is not None and is_list(inner.type):
        within, inner = list_items(inner)
        offsets = within[offsets]
    return inner if offsets is None else arrow_lists(offsets, inner)


@dataclass(frozen=True)
class _Chooser:
    names: list[str]
    options: ReadOptions
    source: str

    def find(self, wanted: Sequence[str], option: str = "") -> str | None:
        return find(self.names, wanted, self.source, option and flag(option))

    def given(self, name: str, option: str) -> str:
        if found := self.find([name], option):
            return found
        remedy = f"Give one of them to {flag(option)}"
        raise missing(f"column {quoted(name)}", self.names, self.source, remedy)

    def together(self, option: str, usual: Sequence[str]) -> list[str]:
        """The columns of a role that needs all of them: text, labels or id."""
        if given := self.options.given(option):
            return [self.given(name, option) for name in given]
        recalled = {name: self.find([name], option) for name in self.options.recalled(option)}
        if not any(recalled.values()):
            return list(filter(None, [self.find(usual, option)]))
        if absent := [quoted(name) for name, found in recalled.items() if not found]:
            raise missing(
                f"column {' or '.join(absent)}, and the model was trained on "
                + " and ".join(map(quoted, recalled)),
                self.names,
                self.source,
                f"Add what is missing, or name the columns to read with {flag(option)}",
            )
        return list(filter(None, recalled.values()))

    def each(self, option: str, sheet: bool, optional: bool) -> dict[str, str]:
        """The columns of a role in which each may be missing, by the names that the model knows."""
        spellings = {key(name): name for name in self.options.recalled(option)}
        found = {}
        for name in self.options.values(option):
            there = f"input_{name}" if sheet and key(name) in SHEET_NAMES else name
            strict = self.options.given(option) and not (optional or sheet)
            if at := self.given(there, option) if strict else self.find([there], option):
                found[spellings.get(key(name), name)] = at
        return found


def _is_sheet(names: Sequence[str], options: ReadOptions, purpose: Purpose, source: str) -> bool:
    keys = set(map(key, names))
    if not {"label", "accepted"} <= keys:
        return False
    if {"rank", "score", "suggested"} & keys:
        return True
    if purpose == "predict" or "accepted" in map(key, options.columns):
        return False
    if purpose == "learn" or options.label_column:
        return purpose == "learn"
    raise InputError(
        f"{source} has a column 'accepted', and may be a review sheet. If it is, give it back its "
        "column 'rank'; to use the label of every row, give --label-column label."
    )


def choose(
    schema: pa.Schema, options: ReadOptions, purpose: Purpose, source: str, growing: bool = False
) -> Columns:
    """Gives a table's columns their roles, or raises an error that names the flag to give.

    ``growing`` is for a table whose later rows may bring more columns, as in JSON Lines.
    """
    chooser = _Chooser(list(paths(list(schema))), options, source)
    sheet = _is_sheet(schema.names, options, purpose, source)
    fields = chooser.each("field_column", sheet, growing)
    vector = next(iter(chooser.each("vector_column", sheet, growing).values()), None)
    weights = chooser.each("weight_column", sheet, growing) if purpose in ("train", "learn") else {}
    if sheet:  # Its columns have the usual names, and its text is the whole text.
        chooser = replace(chooser, options=replace(options, remembered=frozendict()))
    labels: list[str] = []
    if purpose != "predict":
        labels = chooser.together("label_column", ["label"] if sheet else LABEL_NAMES)
    # Results keep the ids even where a model does not take them to identify its documents.
    no_ids = options.id_column if purpose == "predict" else chooser.options.value("id_column")
    ids = [] if no_ids == "none" else chooser.together("id_column", ID_NAMES)
    text = chooser.together("text_column", TEXT_NAMES)
    features = not text and set(FEATURES) <= set(schema.names)
    if not (text or features or (purpose == "learn" and ids)):
        taken = {*LABEL_NAMES, *ID_NAMES, *map(key, options.columns)}
        text = [name for name in chooser.names if key(name) not in taken]
        unlabelled = not labels and purpose != "predict"
        lone = len(text) == 1 and text[0] in schema.names and _holds_text(schema.field(text[0]))
        textless = not text and (fields or vector) and not options.recalled("text_column")
        if unlabelled or not (lone or textless):
            also = ", and the labels' with --label-column" if unlabelled else ""
            wanted = " or ".join(map(quoted, options.recalled("text_column") or TEXT_NAMES))
            remedy = f"Name the text's with --text-column{also}"
            raise missing(f"column named {wanted}", chooser.names, source, remedy)
    if both := [quoted(name) for name in labels if name in fields.values()]:
        raise SettingError(f"{both[0]} holds the labels, and cannot be a --field-column too.")
    marks = sheet and purpose != "predict"
    return Columns(
        text=text,
        features=features,
        labels=labels,
        id=next(iter(ids), None),
        fields=fields,
        vector=vector,
        weight=next(iter(weights.values()), None),
        accepted=chooser.find(["accepted"]) if marks else None,
        picked=chooser.find(["picked"]) if marks else None,
        kept={name: chooser.given(name, "keep_column") for name in options.given("keep_column")},
        names=schema.names,
    )


def _holds_text(field: pa.Field) -> bool:
    return is_text(field.type.value_type if pa.types.is_dictionary(field.type) else field.type)
