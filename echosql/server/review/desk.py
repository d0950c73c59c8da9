"""Which document each tab gets next, and what a decision on it does.

What has been labelled is never recorded here. It is read from the model and its journal, so that
work resumes after any ending, and follows changes made from the command line.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from echosql.api import pick, pile
from echosql.api.classifier import Classifier
from echosql.api.rows import field_values
from echosql.errors import InputError
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.server.problems import Refusal
from echosql.server.project import Project
from echosql.server.review import insight
from echosql.server.review.holdings import Holdings, Stored
from echosql.server.version import Document, Version
from echosql.types import NO_CLASS, Array, Documents, DocumentStream

type Order = Literal["pick", "file"]
type Queue = Literal["label", "doubts"]

LEASE_SECONDS = 300
"""How long a silent tab keeps its document. Browsers wake a hidden tab once a minute."""
ROUND, ROUND_SAMPLE = 60, 5000
"""So many documents are picked at a time, from a random sample of so many."""
LOW = 15
"""The next round is picked when so few are left of this, or so many done and the model refitted."""
LATELY = 50
PILE, HELD = "p:", "d:"
"""A reference is one of these, and then a key of the pile or the id of a held document."""


class Turn(NamedTuple):
    """A document that a tab is to decide on."""

    ref: str
    why: str = ""
    """The reason that ``pick`` gives, or "skipped"."""

    @property
    def held(self) -> str | None:
        """The id of the document, if the model holds it with labels."""
        return self.ref.removeprefix(HELD) if self.ref.startswith(HELD) else None


class _Open(NamedTuple):
    """The pile's distinct documents that one model file has no labels for."""

    keys: Array
    """Sorted."""
    rows: Array
    """Each one's place in the input or, without one, among the stored documents."""
    order: Array
    """Places in ``keys``, in the file's order from where work stopped."""


class Desk:
    """The queues of one running app. Safe across threads."""

    def __init__(self, version: Version, documents: Documents | None, order: Order) -> None:
        """``documents`` are the pile; without them, it is the model's own unlabelled rows."""
        self.order, self._input = order, documents
        self._keys = None if documents is None else _keys(version.classifier, documents)
        self._lock, self._random = threading.RLock(), np.random.default_rng()
        self._leases: dict[tuple[str, Queue], tuple[Turn, float]] = {}
        self._skipped: dict[str, None] = {}
        self.upcoming: dict[Queue, Turn | None] = {}
        """The document that the next tab to ask will get, if it is still open then."""
        self._planner = ThreadPoolExecutor(1)
        self._planning: Future[None] | None = None
        self._round: list[Turn] = []
        self._planned_with, self._since_planned, self._random_due = version.modified, 0, 0.0
        self.doubts: dict[str, list[insight.Doubt]] | None = None
        """By id. They are kept across refits, since finding them may take a minute."""
        self._first_accepted = insight.first_accepted(version, LATELY)
        self._start = self._resumption(Holdings(version))
        if order == "pick":
            self._plan(version)

    def _pile_keys(self, stored: Stored) -> Array:
        return stored.keys if self._keys is None else self._keys

    def _resumption(self, holdings: Holdings) -> int:
        """The row of the pile that was decided on last, or 0."""
        stored, pending = holdings.stored, holdings.version.pending
        if not (pending or stored.corrected):
            return 0
        key = (
            stored.key_of(pending[-1])
            if pending
            else stored.keys[stored.rows[stored.corrected[-1]]]
        )
        return int(np.argmax(self._pile_keys(stored) == np.uint64(key)))

    def open_in(self, version: Version) -> _Open:
        """To be got by ``version.derived``."""
        stored = version.derived(Stored)
        keys, rows = np.unique(self._pile_keys(stored), return_index=True)
        kept = (keys != pile.NO_KEY) & ~pile.among(keys, stored.labelled_keys)
        keys, rows = keys[kept], rows[kept]
        return _Open(keys, rows, np.lexsort((rows, rows < self._start)))

    def _documents(self, version: Version, rows: Array) -> Documents:
        if self._input is None:
            return pile.stored_documents(version.classifier.corpus, rows)
        return self._input.take(arrays.arrow(rows))

    def document(self, holdings: Holdings, ref: str) -> Documents:
        """The document that a reference names, as a batch of one, or 404."""
        if ref.startswith(HELD) and ref[2:] in holdings:
            return holdings.document(ref[2:])
        if len(rows := np.flatnonzero(self._pile_keys(holdings.stored) == _key(ref))):
            return self._documents(holdings.version, rows[:1])
        raise Refusal(404, "This document is no longer here. It may have been forgotten.")

    def left(self, holdings: Holdings) -> int:
        """How many distinct documents of the pile have no label yet."""
        keys = holdings.version.derived(self.open_in).keys
        return len(keys) - int(
            pile.among(np.fromiter(holdings.pending_keys, np.uint64), keys).sum()
        )

    def _is_open(self, holdings: Holdings, ref: str) -> bool:
        if ref.startswith(HELD):
            id = ref[2:]
            return id in (self.doubts or ()) and id in holdings and not holdings.is_checked(id)
        key, keys = _key(ref), holdings.version.derived(self.open_in).keys
        return int(key) not in holdings.pending_keys and bool(pile.among(np.array([key]), keys)[0])

    def find_doubts(self, version: Version) -> None:
        """Audit the model, unless some of the last audit's doubts are still to be seen."""
        if not self.doubts_left(Holdings(version)):
            self.doubts = version.derived(insight.doubts)

    def doubts_left(self, holdings: Holdings) -> int:
        return sum(id in holdings and not holdings.is_checked(id) for id in self.doubts or ())

    def next(self, holdings: Holdings, tab: str, queue: Queue) -> Turn | None:
        """The tab's document, which stays its own until it is decided on or skipped."""
        if queue == "label" and self.order == "pick":
            self._keep_planned(holdings)
        with self._lock:
            now = time.monotonic()
            self._leases = {owner: it for owner, it in self._leases.items() if it[1] > now}
            own = self._leases.pop((tab, queue), None)
            taken = {turn.ref for turn, _ in self._leases.values()}
            turn = self._first_free(holdings, queue, taken, own and own[0])
            if turn:
                self._leases[tab, queue] = turn, now + LEASE_SECONDS
                self.upcoming[queue] = self._first_free(holdings, queue, taken | {turn.ref})
            return turn

    def _first_free(
        self, holdings: Holdings, queue: Queue, taken: set[str], own: Turn | None = None
    ) -> Turn | None:
        kind, upcoming = HELD if queue == "doubts" else PILE, self.upcoming.get(queue)
        doubted = (Turn(HELD + id) for id in self.doubts or ())
        waiting = chain([upcoming], doubted if queue == "doubts" else self._waiting(holdings))
        turns = chain(
            [own] if own else [],
            (turn for turn in waiting if turn and turn.ref not in self._skipped),
            (Turn(ref, "skipped") for ref in self._skipped if ref.startswith(kind)),
        )
        free = (it for it in turns if it.ref not in taken and self._is_open(holdings, it.ref))
        return next(free, None)

    def _waiting(self, holdings: Holdings) -> Iterator[Turn]:
        """The pile in its order, with documents that may be done or taken."""
        found = holdings.version.derived(self.open_in)
        if self.order == "pick" and len(found.keys):
            # Counted here and not in the rounds, of which a refit may leave only the start.
            self._random_due += pick.random_share(holdings.n_random)
            if self._random_due >= 1:
                self._random_due -= 1
                yield from (
                    Turn(_ref(it), pick.RANDOM) for it in self._random.choice(found.keys, 9)
                )
            yield from self._round
        yield from (Turn(_ref(found.keys[at])) for at in found.order)

    def _keep_planned(self, holdings: Holdings) -> None:
        """Pick the next round in the background, and wait for it only if this one is used up."""
        with self._lock:
            fresh = [turn for turn in self._round if turn.ref not in self._skipped]
            n = sum(self._is_open(holdings, turn.ref) for turn in fresh)
            refitted = holdings.version.modified != self._planned_with
            running_out = n < min(LOW, self.left(holdings) - len(self._skipped))
            due = running_out or (refitted and self._since_planned >= LOW)
            if due and (self._planning is None or self._planning.done()):
                self._planning = self._planner.submit(self._plan, holdings.version)
            planning = self._planning
        if planning and running_out and not n:
            planning.result()

    def _plan(self, version: Version) -> None:
        holdings, found = Holdings(version), version.derived(self.open_in)
        with self._lock:
            self._planned_with, self._since_planned = version.modified, 0
            skipped = [int(_key(ref)) for ref in self._skipped if ref.startswith(PILE)]
            passed = np.array([*holdings.pending_keys, *skipped], np.uint64)
            rows = self._random.permutation(found.rows[~np.isin(found.keys, passed)])
        stream = DocumentStream(iter([self._documents(version, np.sort(rows[:ROUND_SAMPLE]))]))
        picks = pick.choose(version.classifier, stream, found.keys[:0], ROUND, n_random=0)
        self._round = list(map(Turn, map(_ref, picks.keys), picks.reasons)) if picks else []

    def hold(self, tab: str, queue: Queue, turn: Turn | None, instead: bool = False) -> None:
        """Renew a tab's leases. It gets ``turn`` too, unless another tab has that.

        That is only if it has no document, as after a restart, or ``instead`` of the one it has.
        """
        with self._lock:
            until = time.monotonic() + LEASE_SECONDS
            wanted = instead or (tab, queue) not in self._leases
            if turn and wanted and all(it.ref != turn.ref for it, _ in self._leases.values()):
                if (tab, queue) in self._leases:
                    self.upcoming[queue] = self._leases[tab, queue][0]
                self._leases[tab, queue] = turn, until
            self._leases |= {
                key: (it, until) for key, (it, _) in self._leases.items() if key[0] == tab
            }

    def leave(self, tab: str) -> None:
        """Free the documents of a tab that is closed."""
        with self._lock:
            self._leases = {owner: it for owner, it in self._leases.items() if owner[0] != tab}

    def skip(self, holdings: Holdings, ref: str) -> None:
        """Send a document to the end of its queue."""
        with self._lock:
            self._leases = {owner: it for owner, it in self._leases.items() if it[0].ref != ref}
            self._skipped.pop(ref, None)
            if self._is_open(holdings, ref):
                self._skipped[ref] = None

    def decide(self, project: Project, turn: Turn, labels: Sequence[str], first: str | None) -> str:
        """Save a decision, and return its document's id. ``first`` was the first suggestion."""
        if project.is_stale():
            project.refresh()
        holdings = Holdings(project.version)
        batch = self.document(holdings, turn.ref)
        id = turn.held or _id_for(holdings, batch, _key(turn.ref))
        if id in holdings.pending and set(holdings.labels(id)) == set(labels or [NO_CLASS]):
            return id  # Sent again, after an answer was lost.
        fields = {
            name: field_values(batch["fields"], name)[0].as_py()
            for name in holdings.version.classifier.fields
            if "fields" in batch.schema.names
        }
        vector = batch["vector"][0].as_py() if "vector" in batch.schema.names else None
        text = None if id in holdings else batch["text"][0].as_py()
        picked = turn.why in (pick.RANDOM, pick.UNCERTAIN, pick.NEW_CLASS)
        random = turn.why == pick.RANDOM if picked else None
        project.correct([Document(text, fields, id, labels, random=random, vector=vector)])
        with self._lock:
            self._skipped.pop(turn.ref, None)
            self._since_planned += 1
            if first is not None and not turn.held:
                self._first_accepted[id] = first in labels
        return id

    def undo(self, project: Project, id: str) -> None:
        """Take back a document's last correction."""
        project.refresh()
        holdings = Holdings(project.version)
        if not (n := holdings.n_corrections(id)):
            raise InputError("This decision has been taken back already.")
        if n > 1 and holdings.corrected()[-1] != id:
            raise InputError("Later decisions stand in the way. Open the document and change it.")
        project.undo(id if n == 1 else None)
        if n == 1:
            self._first_accepted.pop(id, None)

    def lately(self) -> tuple[int, int]:
        """Of the latest decisions: how many took the first suggestion, and how many there are."""
        with self._lock:
            latest = list(self._first_accepted.values())[-LATELY:]
        return sum(latest), len(latest)


def _keys(classifier: Classifier, documents: Documents) -> Array:
    corpus = classifier.corpus

    def of(batch: Documents) -> Array:
        return pile.keys_of(corpus.block_of_texts(batch["text"]), corpus, batch["id"])

    keys = np.concatenate([*classifier.map(of, DocumentStream(iter([documents])), 4096)])
    if empty := int((keys == pile.NO_KEY).sum()):
        warn(f"Documents without any word, left out: {empty:,}.")
    return keys


def _ref(key: int | np.integer) -> str:
    return f"{PILE}{key:016x}"


def _key(ref: str) -> np.uint64:
    try:
        return np.uint64(int(ref.removeprefix(PILE), 16))
    except ValueError, OverflowError:
        raise Refusal(404, "This document is no longer here. It may have been forgotten.") from None


def _id_for(holdings: Holdings, batch: Documents, key: np.uint64) -> str:
    """The id under which a document of the pile is saved.

    That is its own, unless the model uses that for another text. One without an id takes that of
    a copy which the model holds, or else a new one.
    """
    own, stored = batch["id"].cast("string")[0].as_py(), holdings.stored
    if own is not None and own not in holdings:
        return str(own)
    if own in stored.rows and stored.keys[stored.rows[own]] == key:
        return str(own)
    if own in holdings.pending and stored.key_of(holdings.pending[own]) == key:
        return str(own)
    copies = np.flatnonzero((stored.keys == key) & ~stored.labelled)
    if len(copies):
        return str(holdings.corpus.ids[int(copies[0])].as_py())
    return f"review-{key:016x}"
