"""Works out what rows given to ``learn`` do to a corpus: add, replace, correct, or nothing."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.intake import Intake, label_column, places, recall
from echosql.corpus.labelling import examples, resembles
from echosql.corpus.reader import Corpus
from echosql.corpus.writer import Revision, check_vectors, extend
from echosql.errors import InputError
from echosql.formats.cells import compose, truths
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.store.steps import as_table
from echosql.types import Array

type Labels = frozenset[str]
type Authority = Literal["ordinary", "replace", "final"]
"""What a row may do to a known id with another text: be refused, replace it, or label it anyway."""


class Decision(NamedTuple):
    """A row that turned out to be a correction."""

    row: int
    id: str
    old_labels: Labels
    """Those held for the document or its text; empty if there were none."""
    new_labels: Labels
    was: Literal["labelled", "unlabelled", "absent"]


@dataclass(frozen=True)
class Plan:
    """What some rows would do. The revision does not yet have the ``decisions`` as corrections."""

    revision: Revision
    decisions: list[Decision]
    replaced: int
    """The stored documents that rows named by id, or gave other labels."""
    repeats: int
    """The rows without an id that the model held already."""


def plan(corpus: Corpus, given: Intake, authority: Authority, unlabelled: bool) -> Plan:
    """Take the rows in order. New documents without a label are kept only if ``unlabelled``.

    Rows may repeat an id only if their authority is final.
    """
    if (has_text := given.has_text) is not None:
        corpus.check_kind(has_text)
    if given.block.vectors is not None:
        check_vectors(given, corpus.vector_length)
    numbers, terms = extend(corpus.terms, given.terms)
    block = replace(given.block, terms=numbers[given.block.terms])
    given = replace(given, block=block, terms=terms, has_text=corpus.has_text)
    known = places(given.ids, corpus.ids)
    if authority != "final":
        _check_content(given.ids.filter(arrays.arrow((known < 0) & ~_has_content(given))), has_text)
    held = recall(corpus, np.union1d(known[known >= 0], _with_same_terms(corpus, given)))
    planner = _Planner(held, given, authority, known >= 0)
    return planner.finish(corpus, unlabelled)


def _check_content(empty: pa.Array, has_text: bool | None) -> None:
    """Refuse new documents without content, unless the input has a column for it."""
    if len(empty) and has_text is None:
        raise InputError(
            f"Rows without text whose id the model does not hold: {len(empty):,} "
            f"({examples(empty)}). Correct the ids, or give the text too. Nothing was changed."
        )
    if len(empty):
        warn(f"New documents without any word: {len(empty):,} ({examples(empty)}).")


def _with_same_terms(corpus: Corpus, given: Intake) -> Array:
    """The numbers of the stored documents that may have the text of one of these."""
    block, n_known = given.block, len(corpus.terms)
    new_words = np.diff(arrays.offsets_of(block.terms >= n_known)[block.offsets])
    if not len(rows := np.flatnonzero((new_words == 0) & _has_content(given))):
        return np.zeros(0, np.int32)
    terms = arrays.arrow_lists(*blocks.take_lists(rows, block.offsets, block.terms))
    found = corpus.store.query(
        "corpus/same_terms", given=as_table(length=block.lengths[rows], terms=terms)
    )
    return arrays.flat(found["document_id"], np.int32)


def _has_content(intake: Intake) -> Array:
    """Whether each row has a term, or else any text but white space."""
    filled = np.diff(intake.block.offsets) > 0
    texts = blocks.column_of(intake.block, "texts")
    if not filled.all():
        filled |= truths(arrays.whole(pc.match_substring_regex(texts, r"\S"))) > 0
    return filled


def essence(text: str) -> str:
    """A text without what saving it may change: line ends, composition, and space at its ends."""
    return compose(text).replace("\r\n", "\n").replace("\r", "\n").strip()


@dataclass
class _Copies:
    """The documents that have one text."""

    by_labels: dict[Labels, dict[int, None]] = field(default_factory=dict)
    corrected: int | None = None
    """The one that was corrected last."""

    def having(self, labels: Labels) -> int | None:
        return next(iter(self.by_labels.get(labels, ())), None)

    def first(self, *, labelled: bool = False) -> int | None:
        groups = (some for labels, some in self.by_labels.items() if labels or not labelled)
        return next((document for some in groups for document in some), None)


class _Planner:
    """Documents go by their place in ``both``: the stored ones concerned, then the rows given.

    Rows that are plainly new are never looked at one by one.
    """

    def __init__(self, held: Intake, given: Intake, authority: Authority, known: Array) -> None:
        self.both = both = replace(held.followed_by(given), corrections=held.corrections)
        self.n_held, self.authority, n = len(held), authority, len(both)
        self.marks, self.prints, self.filled = (
            both.marks.copy(),
            both.fingerprints,
            _has_content(both),
        )
        self.changed = np.arange(n) >= len(held)
        self.marks["learned"] |= self.changed
        self.sources = {name: np.arange(n) for name in ("texts", "fields", "vectors", "weights")}
        """For each document, the one whose text (with its counts), fields and so on it takes."""
        self.weighted, self.erases = given.block.weights is not None, False
        self.decisions: list[Decision] = []
        self.replaced: set[int] = set()
        self.left: dict[str, list[str]] = {why: [] for why in ("conflict", "repeat", "blank")}

        familiar = np.isin(self.prints, self.prints[: len(held)]) | self.marks["reviewed"]
        familiar[len(held) :] |= known
        concerned = np.flatnonzero(familiar)

        def values[T](column: arrays.Column) -> dict[int, T]:
            found = column.take(arrays.arrow(concerned)).to_pylist()
            return dict(zip(concerned.tolist(), found, strict=True))

        self.ids: dict[int, str] = values(both.ids)
        self.labels = {at: frozenset(some) for at, some in values(both.labels).items()}
        texts: dict[int, str | None] = values(blocks.column_of(both.block, "texts"))
        self.keys = {at: essence(it) if it else int(self.prints[at]) for at, it in texts.items()}
        self.by_id: dict[str, int] = {}
        self.by_text: dict[str | int, _Copies] = {}
        for document in range(len(held)):
            self._register(document)
        for corrected in held.corrections["id"].to_pylist():
            if (at := self.by_id.get(corrected)) is not None:
                self.by_text[self.keys[at]].corrected = at
        rows = concerned[len(held) :].tolist()
        self.last = {self.keys[row]: row for row in rows}
        for row in rows:
            if (at := self.by_id.get(self.ids[row])) is not None:
                self._revise(at, row)
            else:
                self._add(row)

    def _register(self, document: int) -> _Copies:
        self.by_id[self.ids[document]] = document
        copies = self.by_text.setdefault(self.keys[document], _Copies())
        copies.by_labels.setdefault(self.labels[document], {})[document] = None
        return copies

    def _same_content(self, document: int, row: int) -> bool:
        """By text or, for a document stored without it, by counts."""
        key = self.keys[document]
        return key == (self.keys[row] if isinstance(key, str) else int(self.prints[row]))

    def _revise(self, document: int, row: int) -> None:
        """A row whose id is known."""
        self.changed[row], reviewed = False, self.marks["reviewed"][row]
        same = self.filled[row] and self._same_content(document, row)
        labels_only = self.authority == "final" or not self.filled[row]
        if not (same or labels_only or (reviewed and resembles(self.both.block, row, document))):
            if self.authority != "replace":
                self.left["conflict"].append(self.ids[row])
                return
            for name in ("texts", "fields", "vectors"):
                self.sources[name][document] = row
            self.changed[document] = self.marks["learned"][document] = self.erases = True
        elif same and not reviewed and type(self.keys[document]) is not type(self.keys[row]):
            self.sources["texts"][document], self.changed[document] = row, True
        if not reviewed:
            self._update_details(document, row)
        if self.labels[row]:
            self._relabel(document, row)
        elif not self.changed[document]:
            self.left["blank"].append(self.ids[row])
            return
        self.replaced.add(document)

    def _update_details(self, document: int, row: int) -> None:
        """Take the fields, vector and weight that a row gives."""
        block = self.both.block
        for name, column in (("fields", block.fields), ("vectors", block.vectors)):
            if (
                column is not None
                and (new := column[row].as_py())
                and new != column[document].as_py()
            ):
                self.sources[name][document], self.changed[document] = row, True
                self.erases |= bool(column[document].as_py())
        if (
            self.weighted
            and block.weights is not None
            and block.weights[row] != block.weights[document]
        ):
            self.sources["weights"][document], self.changed[document] = row, True

    def _relabel(self, document: int, row: int) -> None:
        """Give a document a row's labels. That is a correction, unless they are its first."""
        old, new, reviewed = self.labels[document], self.labels[row], self.marks["reviewed"][row]
        copies = self.by_text[self.keys[document]]
        confirms = reviewed and (self.authority == "final" or copies.corrected != document)
        self.changed[row] = False
        if old == new and not confirms:
            return
        del copies.by_labels[old][document]
        self.labels[document], self.changed[document] = new, True
        self._register(document)
        self.replaced.add(document)
        if self.marks["picked"][row]:
            self.marks["picked"][document] = True
            self.marks["random"][document] = self.marks["random"][row]
        if old or reviewed:
            self._decide(document, row, old, "labelled" if old else "unlabelled")
        else:
            self.marks["learned"][document] = True

    def _decide(
        self, document: int, row: int, old: Labels, was: Literal["labelled", "unlabelled", "absent"]
    ) -> None:
        self._register(document).corrected = document
        decision = Decision(row - self.n_held, self.ids[document], old, self.labels[row], was)
        self.decisions.append(decision)

    def _add(self, row: int) -> None:
        """A row whose id is new, or made up, and whose text may be known."""
        labels, marks, key = self.labels[row], self.marks[row], self.keys[row]
        copies = self.by_text.get(key) or self.by_text.get(int(self.prints[row])) or _Copies()
        same, corrected = copies.having(labels), copies.corrected
        if corrected is not None and self.last[key] == row and self.labels[corrected] != labels:
            same = None  # A correction has overruled the copies that have these labels.
        if marks["no_id"] and self.filled[row] and copies.first() is not None:
            if not labels or (same is not None and not marks["reviewed"]):
                self.changed[row] = False
                self.left["repeat"].append(self.ids[row])
                return
            others = [same, copies.first()] if marks["reviewed"] else [copies.having(frozenset())]
            if (
                target := next((at for at in (corrected, *others) if at is not None), None)
            ) is not None:
                self._relabel(target, row)
                return
        holder = copies.first(labelled=True) if corrected is None else corrected
        old = frozenset() if holder is None or not self.filled[row] else self.labels[holder]
        if labels and (marks["reviewed"] or (old and same is None)):
            self._decide(row, row, old, "absent")

    def finish(self, corpus: Corpus, unlabelled: bool) -> Plan:
        """Refuse the rows, or tell the user of those left out and gather the changed documents."""
        both, new = self.both, self.changed & (np.arange(len(self.both)) >= self.n_held)
        if ids := self.left["conflict"]:
            raise InputError(
                f"Ids that the model holds with another text: {len(ids):,} ({examples(ids)}). "
                "Nothing was changed. If these are new versions of those documents, give "
                "--replace. If they are other documents, give them no ids (--id-column none)."
            )
        if self.left["repeat"]:
            warn(
                "Rows without an id whose text the model already holds with those labels, left "
                f"out: {len(self.left['repeat']):,}."
            )
        if self.left["blank"]:
            warn(
                "Known documents given without a label, left as they were: "
                f"{len(self.left['blank']):,}."
            )
        if not unlabelled and (bare := new & ~both.labelled).any():
            warn(f"Rows without a label, left out: {int(bare.sum()):,}.")
            self.changed &= ~bare

        rows = np.flatnonzero(self.changed)
        taken = {name: source[rows] for name, source in self.sources.items()}
        block = both.block
        changed = replace(
            blocks.take(block, taken["texts"]),
            fields=_taken(block.fields, taken["fields"]),
            vectors=_taken(block.vectors, taken["vectors"]),
            weights=None if block.weights is None else block.weights[taken["weights"]],
        )
        edited = [row for row in rows.tolist() if row in self.labels] if self.labels else []
        labels = pa.concat_arrays([both.labels, label_column([self.labels[at] for at in edited])])
        at = rows.copy()
        at[rows.searchsorted(edited)] = len(both) + np.arange(len(edited))
        intake = replace(
            both,
            block=changed,
            ids=both.ids.take(arrays.arrow(rows)),
            labels=labels.take(arrays.arrow(at)),
            marks=self.marks[rows],
        )
        replaced = sum(document < self.n_held for document in self.replaced)
        return Plan(
            Revision(corpus, intake, self.erases),
            self.decisions,
            replaced,
            len(self.left["repeat"]),
        )


def _taken(column: arrays.Column | None, rows: Array) -> pa.Array | None:
    return None if column is None else arrays.whole(column.take(arrays.arrow(rows)))
