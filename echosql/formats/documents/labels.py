"""Turns columns of labels, however written, into clean lists, and watches for near misses."""

import re
import unicodedata
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError, LimitError
from echosql.formats import cells
from echosql.formats.cells import BLANKS, Lists, byte_lengths, example, is_list, is_text, matching
from echosql.formats.documents import written
from echosql.formats.documents.written import BRACKETED, URI, WRITTEN_LIST
from echosql.formats.options import MAX_LABEL_BYTES, ReadOptions
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow, flat, rows_of
from echosql.types import NO_CLASS

LABELS = pa.list_(pa.string())
MARKS = {",": "a comma", ";": "a semicolon", "|": "a bar", "\n": "a line break", "\t": "a tab"}
ESCAPES = {r"\n": "\n", r"\t": "\t"}
NO_BREAK = "\xa0"


def clean_label(label: object) -> str:
    """One label as ``Labels.clean`` would give it."""
    if not (text := str(label).strip(BLANKS)).isascii():
        text = cells.compose(text).replace(NO_BREAK, " ")
    uri = text[:1] == "<" and re.fullmatch(URI, text)
    return uri[1] if uri else text


class Labels:
    """Parses and cleans the labels of one stream of documents, and keeps the distinct ones."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        path = options.value("path_separator")
        self.path_mark = path.strip() or path
        """The path separator without its spaces; empty if labels are not paths."""
        self._seen: list[pa.Array] = []
        self._unbracketed = False

    def parse(self, column: pa.Array, name: str, source: str, single: bool = False) -> Lists:
        """Each row's labels as they are written. With ``single``, no cell is split."""
        listed = is_list(column.type)
        offsets, items = cells.as_lists(column)
        if pa.types.is_struct(items.type) and {"uri", "label"} & {*items.type.names}:  # Annif's
            parts = [
                pc.struct_field(items, it) for it in ("uri", "label") if it in items.type.names
            ]
            items = pc.coalesce(*(part.cast(cells.TEXT) for part in parts))
        if pa.types.is_struct(items.type) or (
            is_text(items.type) and matching(items[:1], r'^\{".*": .*\}$').any()
        ):
            raise InputError(
                f"The label column {quoted(name)} of {source} holds objects. Name the key that has "
                f"the label, as in --label-column {name}.name."
            )
        typed = listed or not is_text(items.type)
        items = cells.as_text(items, f"The label column {quoted(name)} of {source}")
        separator = self._options.label_separator or ("" if typed else self._separator(name))
        if single or separator == "none" or (typed and not separator):
            return offsets, items
        lists = written.usual_lists(items)
        if lists is None:
            if not separator:
                self._refuse_ambiguous(items, source)
            lists = written.split(items, ESCAPES.get(separator, separator))
        inner, items = cells.list_items(lists)
        return inner[offsets], items

    def _separator(self, name: str) -> str:
        """For a column of text, where the user gives none."""
        recalled = self._options.value("label_separator")
        if recalled and cells.key(name) in map(cells.key, self._options.recalled("label_column")):
            return recalled
        return " " if "uris" in name.lower() else "" if recalled == "none" else recalled

    def _refuse_ambiguous(self, column: pa.Array, source: str) -> None:
        column = column.filter(arrow(~matching(column, WRITTEN_LIST)))
        for mark, spoken in MARKS.items():
            between = matching(column, rf"(?s)[^\s{mark}].*[{mark}].*[^\s{mark}]")
            if mark not in self.path_mark and between.any():
                raise InputError(
                    f"The label {quoted(example(column, between))} in {source} has {spoken}, which "
                    f"may or may not separate labels. If it does, give --label-separator {mark!r}; "
                    "if each cell is one label, give --label-separator none."
                )
        bracketed = matching(column, BRACKETED)
        self._unbracketed |= bool(((byte_lengths(column) > 0) & ~bracketed).any())
        if bracketed.any() and not self._unbracketed:
            raise InputError(
                f"The labels in {source} stand in brackets, as in "
                f"{quoted(example(column, bracketed))}. If they are lists, give "
                "--label-separator ','; if not, give --label-separator none."
            )

    def clean(self, lists: Lists, source: str) -> pa.Array:
        """Parsed labels as ``Documents`` has them: trimmed, composed, and once in each row."""
        offsets, items = lists
        encoded = pc.dictionary_encode(items, null_encoding="encode")
        tidy = pc.dictionary_encode(_tidy(encoded.dictionary, source), null_encoding="encode")
        distinct = tidy.dictionary
        codes = flat(tidy.indices, np.int64)[flat(encoded.indices, np.int64)]
        keep = (byte_lengths(distinct) > 0)[codes]
        pairs = rows_of(offsets) * np.int64(len(distinct)) + codes
        if not np.diff(np.sort(pairs[keep])).all():  # Some row repeats a label.
            keep &= np.bincount(np.unique(pairs, return_index=True)[1], minlength=len(codes)) > 0
        self._seen.append(distinct.drop_null())
        if len(self._seen) > 64:
            self._seen = [self._distinct()]
        return pa.ListArray.from_arrays(
            arrow(cells.filtered(offsets, keep).astype(np.int32)),
            distinct.take(arrow(codes[keep])).cast(pa.string()),
        )

    def _distinct(self) -> pa.Array:
        return pc.unique(pa.concat_arrays([pa.nulls(0, cells.TEXT), *self._seen]))

    def absorb(self, other: Labels) -> None:
        """Takes over the labels that another has seen."""
        self._seen = [pc.unique(pa.concat_arrays([self._distinct(), other._distinct()]))]

    def finish(self, tally: Tally) -> list[tuple[str, str]]:
        """Points out labels that are nearly the same. Returns the edges that paths imply."""
        labels = self._distinct()
        groups = _look_alikes(labels)
        tally.add(
            "Labels that differ only in case or punctuation, or in the form of a letter, and stay "
            "separate classes unless mended or merged by relabel",
            len(groups),
            (" and ".join(map(quoted, group[:4])) for group in groups),
        )
        if not self.path_mark:
            return []
        paths = (levels(label, self.path_mark) for label in labels.to_pylist())
        return list(dict.fromkeys(edge for path in paths for edge in pairwise(path)))


def levels(label: str, mark: str) -> list[str]:
    """A path's ancestors and itself, from the root: "A", "A > B" for "A > B"."""
    ends = [found.start() for found in re.finditer(re.escape(mark), label)]
    return list(dict.fromkeys(filter(None, (label[:end].strip() for end in [*ends, None]))))


def _tidy(labels: pa.Array, source: str) -> pa.Array:
    labels = pc.replace_substring(pc.utf8_trim(cells.composed(labels), BLANKS), NO_BREAK, " ")
    if cells.starting(labels, "<").any():
        labels = pc.replace_substring_regex(labels, f"^{URI}$", r"\1")
    # People type "(None)" too.
    if (reserved := cells.starting(labels, "(") & (byte_lengths(labels) == len(NO_CLASS))).any():
        reserved &= cells.truths(pc.starts_with(labels, NO_CLASS, ignore_case=True))
        labels = cells.patched(labels, reserved, str.lower)
    if (long := byte_lengths(labels) > MAX_LABEL_BYTES).any():
        raise LimitError(
            f"The label {quoted(example(labels, long))} in {source} is past the limit of "
            f"{MAX_LABEL_BYTES:,} bytes. Check --label-column and --label-separator."
        )
    return labels


def _look_alikes(labels: pa.Array) -> list[list[str]]:
    """The groups of labels that are equal but for case, compatibility forms and punctuation."""
    keys = cells.patched(
        pc.ascii_lower(labels),
        ~cells.truths(pc.string_is_ascii(labels)),
        lambda label: unicodedata.normalize("NFKC", label).casefold(),
    )
    # Marks in numbers tell classes apart (1.10 and 11.0, -1 and 1), as in C#.
    keys = pc.replace_substring_regex(keys, r"(\d)[.,:/\-](\d)|^-()(\d)|#", "\\1\x01\\2\\4")
    keys = pc.replace_substring_regex(keys, r"[\pP\pZ\p{Cf}\s>|]+", "")
    groups = flat(pc.dictionary_encode(keys).indices, np.int64)
    alike = (np.bincount(groups)[groups] > 1) & (byte_lengths(keys) > 0)
    found: dict[int, list[str]] = {}
    for group, label in zip(groups[alike], labels.filter(arrow(alike)).to_pylist(), strict=True):
        found.setdefault(group, []).append(label)
    return list(found.values())
