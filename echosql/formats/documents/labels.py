"""Turns a column of labels, however written, into clean lists, and watches for near misses."""

import ast
import json
import re
import warnings
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError, LimitError
from echosql.formats.cells import (
    BLANKS,
    TEXT,
    as_text,
    byte_lengths,
    compose,
    composed,
    example,
    filtered,
    is_list,
    is_text,
    list_items,
    matching,
    patched,
    truths,
)
from echosql.formats.options import MAX_LABEL_BYTES, ReadOptions
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow, flat, rows_of

LABELS = pa.list_(pa.string())
MARKS = {",": "a comma", ";": "a semicolon", "|": "a bar", "\n": "a line break", "\t": "a tab"}
ESCAPES = {r"\n": "\n", r"\t": "\t"}
URI = r"<([^<>\s]*:[^<>\s]*)>"
STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
ITEM = rf"(?:{STRING}|-?\d+(?:\.\d+)?)"
# As JSON, Python and NumPy print a list, or as Annif writes its subjects.
WRITTEN_LIST = rf"^\s*(?:\[\s*(?:{ITEM}(?:[\s,]+{ITEM})*[\s,]*)?\]|(?:{URI}\s*)+)\s*$"
BETWEEN = "\x1f"
NO_BREAK = "\xa0"
BRACKETED = r"(?s)^\s*\[.*\]\s*$"


def clean_label(label: object) -> str:
    """One label as ``Labels.clean`` would give it."""
    text = compose(str(label)).strip(BLANKS).replace(NO_BREAK, " ")
    uri = text[:1] == "<" and re.fullmatch(URI, text)
    return uri[1] if uri else text


class Labels:
    """Cleans the labels of one stream of documents."""

    def __init__(self, options: ReadOptions) -> None:
        self._separator = ESCAPES.get(options.label_separator or "", options.label_separator)
        path = options.path_separator or ""
        self._path_separator = path.strip() or path
        self._seen: list[pa.Array] = []
        self._unbracketed = False

    def clean(self, column: pa.Array, name: str, source: str, single: bool = False) -> pa.Array:
        """With ``single``, each cell is one label whatever it holds."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if is_list(column.type):
            offsets, items = list_items(column)
            cut = self._separator
        else:
            offsets, items = np.arange(len(column) + 1), column
            cut = self._separator or ("uris" if "uris" in name.lower() else "")
        if pa.types.is_struct(items.type):  # Annif's subjects
            fields = dict(zip(items.type.names, items.flatten(), strict=True))
            items = fields.get("uri", fields.get("label", items))
        written = is_text(items.type) and not is_list(column.type)
        items = as_text(items, f"The label column {quoted(name)} of {source}")
        if not single and cut != "none" and is_text(items.type) and (cut or written):
            inner, items = list_items(self._split(items, " " if cut == "uris" else cut, source))
            offsets = inner[offsets]
        encoded = pc.dictionary_encode(items, null_encoding="encode")
        tidy = pc.dictionary_encode(self._tidy(encoded.dictionary, source), null_encoding="encode")
        distinct = tidy.dictionary
        codes = flat(tidy.indices, np.int64)[flat(encoded.indices, np.int64)]
        keep = (byte_lengths(distinct) > 0)[codes]
        _, firsts = np.unique(rows_of(offsets) * np.int64(len(distinct)) + codes, return_index=True)
        keep &= np.bincount(firsts, minlength=len(codes)) > 0
        self._seen.append(distinct.drop_null())
        if len(self._seen) > 64:
            self._seen = [self._distinct()]
        return pa.ListArray.from_arrays(
            arrow(filtered(offsets, keep).astype(np.int32)),
            distinct.take(arrow(codes[keep])).cast(pa.string()),
        )

    def _split(self, cells: pa.Array, separator: str | None, source: str) -> pa.Array:
        for quote in "\"'":  # The usual written lists need no parser.
            item = rf"{quote}[^{quote}\\]*{quote}"
            usual = matching(cells, rf"^\[(?:{item}(?:, {item})*)?\]$")
            if usual.sum() + cells.null_count == len(cells):
                return pc.split_pattern(pc.utf8_slice_codeunits(cells, 2, -2), f"{quote}, {quote}")
        written = matching(cells, WRITTEN_LIST)
        bracketed = matching(cells, BRACKETED) & ~written
        if not separator:
            self._refuse_ambiguous(cells.filter(arrow(~written)), source)
            self._unbracketed |= bool(((byte_lengths(cells) > 0) & ~bracketed & ~written).any())
            if bracketed.any() and not self._unbracketed:
                raise InputError(
                    f"The labels in {source} stand in brackets, as in "
                    f"{quoted(example(cells, bracketed))}. If they are lists, give "
                    "--label-separator ','; if not, give --label-separator none."
                )
        else:
            cut = pc.replace_substring(cells, separator, BETWEEN)
            cells = pc.if_else(arrow(written | bracketed), cells, cut)
            cells = patched(cells, bracketed, lambda cell: _unpack_bare(cell, separator))
        return pc.split_pattern(patched(cells, written, _unpack), BETWEEN)

    def _refuse_ambiguous(self, cells: pa.Array, source: str) -> None:
        for mark, spoken in MARKS.items():
            between = matching(cells, rf"(?s)[^\s{mark}].*[{mark}].*[^\s{mark}]")
            if mark not in self._path_separator and between.any():
                raise InputError(
                    f"The label {quoted(example(cells, between))} in {source} has {spoken}, which "
                    f"may or may not separate labels. If it does, give --label-separator {mark!r}; "
                    "if each cell is one label, give --label-separator none."
                )

    def _tidy(self, labels: pa.Array, source: str) -> pa.Array:
        labels = pc.replace_substring(pc.utf8_trim(composed(labels), BLANKS), NO_BREAK, " ")
        if truths(pc.starts_with(labels, "<")).any():
            labels = pc.replace_substring_regex(labels, f"^{URI}$", r"\1")
        long = byte_lengths(labels) > MAX_LABEL_BYTES
        if long.any():
            raise LimitError(
                f"The label {quoted(example(labels, long))} in {source} is past the limit of "
                f"{MAX_LABEL_BYTES:,} bytes. Check --label-column and --label-separator."
            )
        return labels

    def _distinct(self) -> pa.Array:
        return pc.unique(pa.concat_arrays([pa.nulls(0, TEXT), *self._seen]))

    def absorb(self, other: Labels) -> None:
        self._seen = [pc.unique(pa.concat_arrays([self._distinct(), other._distinct()]))]

    def finish(self, tally: Tally) -> list[tuple[str, str]]:
        """Point out labels that are nearly the same. Returns the edges that paths imply."""
        labels = self._distinct()
        # Marks in numbers tell classes apart (1.10 and 11.0, -1 and 1), as in C#.
        keys = pc.replace_substring_regex(labels, r"(\d)[.,:/\-](\d)|^-()(\d)|#", "\\1\x01\\2\\4")
        keys = pc.utf8_lower(pc.replace_substring_regex(keys, r"[\pP\pZ\p{Cf}\s>|]+", ""))
        groups = flat(pc.dictionary_encode(keys).indices, np.int64)
        alike = (np.bincount(groups)[groups] > 1) & (byte_lengths(keys) > 0)
        found: dict[int, list[str]] = {}
        for group, label in zip(
            groups[alike], labels.filter(arrow(alike)).to_pylist(), strict=True
        ):
            found.setdefault(group, []).append(quoted(label))
        tally.add(
            "Labels that differ only in case or punctuation, and stay separate classes unless "
            "mended or merged by relabel",
            len(found),
            (" and ".join(group[:4]) for group in found.values()),
        )
        if not self._path_separator:
            return []
        edges = (edge for label in labels.to_pylist() for edge in pairwise(self._levels(label)))
        return list(dict.fromkeys(edges))

    def _levels(self, label: str) -> list[str]:
        ends = [mark.start() for mark in re.finditer(re.escape(self._path_separator), label)]
        return list(dict.fromkeys(filter(None, (label[:end].strip() for end in [*ends, None]))))


def _unpack(cell: str) -> str:
    if cell.lstrip().startswith("<"):
        return BETWEEN.join(re.findall(URI, cell))
    return BETWEEN.join(map(_unescape, re.findall(ITEM, cell)))


def _unpack_bare(cell: str, separator: str) -> str:
    """A list as DuckDB prints it, with quotes round only the items that need them."""
    inside, mark = cell.strip()[1:-1], re.escape(separator)
    if re.search(r"[\[\]]", re.sub(STRING, "", inside)):  # As in "[a] b, c [d]", which is no list.
        return cell.replace(separator, BETWEEN)
    found = re.findall(rf"(?s)\s*(?:({STRING})\s*|(.*?))(?:{mark}|$)", inside)
    return BETWEEN.join(_unescape(string) if string else bare for string, bare in found)


def _unescape(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" in item:
        with warnings.catch_warnings(action="ignore"):
            try:
                return json.loads(item) if item[0] == '"' else str(ast.literal_eval(item))
            except ValueError, SyntaxError:
                pass
    return item[1:-1]
