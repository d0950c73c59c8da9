"""Decides which columns of a table hold the text, the labels and the id."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from echosql.errors import InputError
from echosql.formats.cells import is_text, key
from echosql.formats.options import Purpose, ReadOptions, listed
from echosql.formats.tally import quoted

TEXT_NAMES = ("text",)
LABEL_NAMES = ("labels", "label", "subject_uris", "subjects")
ID_NAMES = ("id", "document_id")
FEATURES = ("indices", "values")


def known_keys(options: ReadOptions) -> set[str]:
    """The names by which a header row is recognised."""
    given = [*listed(options.text_column), options.label_column, options.id_column]
    return {*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES, *(key(name) for name in given if name)}


def find(names: Sequence[str], wanted: Sequence[str], source: str, option: str = "") -> str | None:
    """The one column that has one of the wanted names."""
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
    shown = ", ".join(map(quoted, names[:20])) + (", …" if len(names) > 20 else "")
    return InputError(f"{source} has no {what}. Its columns are: {shown}. {remedy}.")


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...]
    features: bool
    labels: str | None
    id: str | None
    accepted: str | None
    """In a review sheet, the column that says which rows' labels hold."""
    kept: dict[str, str]
    """Each name asked for, and the column that has it."""

    @property
    def needed(self) -> list[str]:
        names = [*self.text, self.labels, self.id, self.accepted, *self.kept.values()]
        names += FEATURES if self.features else ()
        return [name for name in dict.fromkeys(names) if name is not None]

    def __str__(self) -> str:
        roles = {"text": self.text, "labels": [self.labels], "ids": [self.id]}
        return ", ".join(
            f"{role} from {' and '.join(map(quoted, names))}"
            for role, names in roles.items()
            if any(names)
        )


def _is_sheet(names: Sequence[str], options: ReadOptions, purpose: Purpose, source: str) -> bool:
    keys = set(map(key, names))
    if purpose == "predict" or not {"label", "accepted"} <= keys:
        return False
    if purpose == "learn" or {"rank", "score"} & keys:
        return True
    if options.label_column:
        return False
    raise InputError(
        f"{source} has a column 'accepted', and may be a review sheet. If it is, give it back its "
        "column 'rank'; to use the label of every row, give --label-column label."
    )


def choose(schema: pa.Schema, options: ReadOptions, purpose: Purpose, source: str) -> Columns:
    names = schema.names

    def given(name: str, option: str) -> str:
        found = find(names, [name], source, option)
        if found is None:
            raise missing(f"column {quoted(name)}", names, source, f"Give one of them to {option}")
        return found

    def pick(name: str | None, usual: Sequence[str], option: str) -> str | None:
        return given(name, option) if name else find(names, usual, source, option)

    accepted = (
        find(names, ["accepted"], source) if _is_sheet(names, options, purpose, source) else None
    )
    labels = None
    if purpose != "predict":
        usual = ["label"] if accepted else LABEL_NAMES
        labels = pick(options.label_column, usual, "--label-column")
    ids = None if options.id_column == "none" else pick(options.id_column, ID_NAMES, "--id-column")
    text = [given(name, "--text-column") for name in listed(options.text_column)]
    text = text or listed(find(names, TEXT_NAMES, source, "--text-column"))
    features = not text and set(FEATURES) <= set(names)
    if not (text or features or (purpose == "learn" and ids)):
        roles = {*LABEL_NAMES, *ID_NAMES, *map(key, listed(options.label_column))}
        text = [name for name in names if name not in (labels, ids) and key(name) not in roles]
        unlabelled = labels is None and purpose != "predict"
        if len(text) != 1 or unlabelled or not is_text(schema.field(text[0]).type):
            also = ", and the labels' with --label-column" if unlabelled else ""
            remedy = f"Name the text's with --text-column{also}"
            raise missing("column named 'text'", names, source, remedy)
    kept = {name: given(name, "--keep-column") for name in listed(options.keep_column)}
    return Columns(tuple(text), features, labels, ids, accepted, kept)
