"""Works out what rows given to ``learn`` do to a corpus: add, replace, correct, or nothing."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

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
type Earlier = Literal["labelled", "unlabelled", "absent"]
"""What a document was before a correction."""
type Authority = Literal["ordinary", "replace", "final"]
"""What a row may do to a known id with another text: be refused, replace it, or label it anyway."""


class Decision(NamedTuple):
    """A row that turned out to be a correction."""

    row: int
    id: str
    old_labels: Labels
    """Those held for the document or its text; empty if there were none."""
    new_labels: Labels
    was: Earlier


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
    planner.apply()
    planner.report(unlabelled)
    revised = Revision(corpus, planner.result(), planner.erases)
    replaced = sum(document < len(held) for document in planner.replaced)
    return Plan(revised, planner.decisions, replaced, planner.repeats)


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
    """Applies rows one by one to the documents that they concern.

    Documents and rows go by their place in ``both``: the stored documents concerned, then the rows
    given. A row that is added becomes a document. Plainly new ones are never looked at singly.
    """

    def __init__(self, held: Intake, given: Intake, authority: Authority, known: Array) -> None:
        """``known`` says which rows have a stored document's id."""
        self.both = both = replace(held.followed_by(given), corrections=held.corrections)
        self.n_held, self.authority = len(held), authority
        self.weights = None if given.block.weights is None else both.block.weights
        self.prints, self.filled = both.fingerprints, _has_content(both)

        self.changed = np.arange(len(both)) >= len(held)
        """Whether each is to be written."""
        self.marks = both.marks.copy()
        self.marks["learned"] |= self.changed
        self.sources = {name: np.arange(len(both)) for name in (*blocks.ARROW_COLUMNS, "weights")}
        """For each document, where it takes its text (with its counts), fields and so on from."""
        self.erases, self.repeats, self.blanks = False, 0, 0
        self.conflicts: list[str] = []
        self.decisions: list[Decision] = []
        self.replaced: set[int] = set()

        familiar = np.isin(self.prints, self.prints[: len(held)]) | self.marks["reviewed"]
        familiar[len(held) :] |= known
        concerned = np.flatnonzero(familiar)
        self.ids: dict[int, str] = _values(both.ids, concerned)
        self.labels = {at: frozenset(some) for at, some in _values(both.labels, concerned).items()}
        texts = _values(blocks.column_of(both.block, "texts"), concerned)
        self.keys = {at: essence(it) if it else int(self.prints[at]) for at, it in texts.items()}
        """What makes two of them the same: the text or, without one, the fingerprint."""
        self.by_id: dict[str, int] = {}
        self.by_text: dict[str | int, _Copies] = {}

    def apply(self) -> None:
        for document in range(self.n_held):
            self._register(document)
        for corrected in self.both.corrections["id"].to_pylist():
            if (document := self.by_id.get(corrected, -1)) >= 0:
                self.by_text[self.keys[document]].corrected = document
        rows = list(self.ids)[self.n_held :]
        last = {self.keys[row]: row for row in rows}
        for row in rows:
            if (document := self.by_id.get(self.ids[row], -1)) >= 0:
                self._revise(document, row)
            else:
                self._add(row, is_last=last[self.keys[row]] == row)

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
                self.conflicts.append(self.ids[row])
                return
            for name in blocks.ARROW_COLUMNS:
                self._take(name, document, row)
            self.marks["learned"][document] = self.erases = True
        elif same and not reviewed and type(self.keys[document]) is not type(self.keys[row]):
            self._take("texts", document, row)  # It was stored without its text.
        if not reviewed:
            self._update_details(document, row)
        if self.labels[row]:
            self._relabel(document, row)
        elif not self.changed[document]:
            self.blanks += 1
            return
        self.replaced.add(document)

    def _take(self, name: str, document: int, row: int) -> None:
        self.sources[name][document], self.changed[document] = row, True

    def _update_details(self, document: int, row: int) -> None:
        """Take the fields, vector and weight that a row gives."""
        block = self.both.block
        for name, column in (("fields", block.fields), ("vectors", block.vectors)):
            old, new = (
                ((), ()) if column is None else (column[at].as_py() for at in (document, row))
            )
            if new and new != old:
                self._take(name, document, row)
                self.erases |= bool(old)
        if self.weights is not None and self.weights[row] != self.weights[document]:
            self._take("weights", document, row)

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

    def _decide(self, document: int, row: int, old: Labels, was: Earlier) -> None:
        self._register(document).corrected = document
        decision = Decision(row - self.n_held, self.ids[document], old, self.labels[row], was)
        self.decisions.append(decision)

    def _add(self, row: int, is_last: bool) -> None:
        """A row whose id is new, or made up. ``is_last`` if no later row has its text."""
        labels, marks = self.labels[row], self.marks[row]
        copies = self.by_text.get(self.keys[row]) or self.by_text.get(int(self.prints[row]))
        copies = copies if copies and self.filled[row] else _Copies()
        same, corrected = copies.having(labels), copies.corrected
        if corrected is not None and is_last and self.labels[corrected] != labels:
            same = None  # A correction has overruled the copies that have these labels.
        if marks["no_id"] and copies.first() is not None:
            if not labels or (same is not None and not marks["reviewed"]):
                self.changed[row] = False
                self.repeats += 1
                return
            # Only a person's decision may overwrite the labels of a document that it does not name.
            others = [same, copies.first()] if marks["reviewed"] else [copies.having(frozenset())]
            if targets := [at for at in (corrected, *others) if at is not None]:
                self._relabel(targets[0], row)
                return
        holder = copies.first(labelled=True) if corrected is None else corrected
        old = frozenset() if holder is None else self.labels[holder]
        if labels and (marks["reviewed"] or (old and same is None)):
            self._decide(row, row, old, "absent")

    def report(self, unlabelled: bool) -> None:
        """Refuse the rows, or say which are left out: new unlabelled ones too, unless wanted."""
        if ids := self.conflicts:
            raise InputError(
                f"Ids that the model holds with another text: {len(ids):,} ({examples(ids)}). "
                "Nothing was changed. If these are new versions of those documents, give "
                "--replace. If they are other documents, give them no ids (--id-column none)."
            )
        if self.repeats:
            warn(
                "Rows without an id whose text the model already holds with those labels, left "
                f"out: {self.repeats:,}."
            )
        if self.blanks:
            warn(f"Known documents given without a label, left as they were: {self.blanks:,}.")
        bare = self.changed & ~self.both.labelled
        bare[: self.n_held] = False
        if bare.any() and not unlabelled:
            warn(f"Rows without a label, left out: {int(bare.sum()):,}.")
            self.changed &= ~bare

    def result(self) -> Intake:
        """The new and the changed documents, as they are to be stored."""
        both, block, rows = self.both, self.both.block, np.flatnonzero(self.changed)
        taken = {name: source[rows] for name, source in self.sources.items()}
        changed = replace(
            blocks.take(block, taken["texts"]),
            fields=_taken(block.fields, taken["fields"]),
            vectors=_taken(block.vectors, taken["vectors"]),
            weights=None if block.weights is None else block.weights[taken["weights"]],
        )
        labels = pa.concat_arrays([both.labels, label_column(list(self.labels.values()))])
        latest = np.arange(len(both))
        latest[list(self.labels)] = len(both) + np.arange(len(self.labels))
        ids, labels = _taken(both.ids, rows), _taken(labels, latest[rows])
        return replace(both, block=changed, ids=ids, labels=labels, marks=self.marks[rows])


def _values(column: arrays.Column, rows: Array) -> dict[int, Any]:
    return dict(zip(rows.tolist(), column.take(arrays.arrow(rows)).to_pylist(), strict=True))


def _taken(column: arrays.Column | None, rows: Array) -> pa.Array | None:
    return None if column is None else arrays.whole(column.take(arrays.arrow(rows)))
