"""What a source of evidence is. The ranked method is a list of them, and a ranker on top.

To add one, put a subclass in a file of ``sources/``. Nothing else needs to know of it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np

from echosql.errors import damaged
from echosql.methods.echo.ranked.inputs import Batch, Inputs
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.runtime.budget import Size
from echosql.types import Array, Block, Change

KINDS: dict[str, type[Source]] = {}
"""Every kind of source, by name."""


class Column(NamedTuple):
    """How the ranker is shown one kind of raw value."""

    floor: float = 0.0
    """If positive, the ranker sees log(value + floor)."""
    relative: bool = False
    """The value is first divided by the document's greatest, whose log is ``best_NAME``."""
    gap: bool = False
    """``NAME_gap`` is the value less the document's greatest."""


class Shortlist(NamedTuple):
    """Each document's candidate classes. All three are int32 (documents, candidates)."""

    classes: Array
    """Padded with -1."""
    sizes: Array
    """The training documents of each, less any that are held out."""
    times: Array | None
    """For held-out documents: how many of the group that leaves have that class."""


@dataclass(frozen=True)
class Account:
    """What one source has to say of one class for one document."""

    sentence: str
    """For a person, with no full stop; empty where there is nothing to say."""
    facts: dict[str, object] = field(default_factory=dict)
    tables: dict[str, list[dict[str, object]]] = field(default_factory=dict)
    highlights: dict[str, float] = field(default_factory=dict)
    """The document's terms that spoke for the class, with shares that add up to about 1."""


class Source(ABC):
    """One kind of evidence for a class. It reads the corpus, and stores only its own state.

    Training calls ``applies`` and ``fit``, then ``trained_on`` for each fold and once more for all
    documents, and ``save`` on the last. Opening a model calls ``load``. After ``ready``, ``offer``
    and ``fill`` run no query and are safe across threads.
    """

    name: ClassVar[str]
    columns: Mapping[str, Column]
    """The rows that ``fill`` writes, in order. No other source may use these names."""
    prior: Mapping[str, tuple[float, float]] = frozendict()
    """The ranker's weights for some columns before it has seen any data: where a document has one
    label, and where it may have several. ``one`` adds to the bias."""
    subsumes: ClassVar[float] = 0.0
    """The share by which the other sources' priors shrink, since it reads what they read."""
    typical: tuple[str, ...] = ()
    """Columns that tell how like a class's members a text is, whatever the other classes are."""
    strays: ClassVar[float] = 0.05
    """The least share of texts that may be expected to belong to no class, where it applies."""
    defaults: ClassVar[Mapping[str, float]] = {}
    """Constants that the columns depend on. They are stored, and read from ``self.constants``."""
    share: ClassVar[int] = 0
    """How many candidates it offers for a shortlist of 64, before repeats are removed."""
    turn: ClassVar[int] = 50
    """Sources offer in ascending order of this, until the shortlist is full. Keep it under the
    echo's 90."""
    needs_documents: ClassVar[bool] = False
    """Whether scoring reads the training documents, so that an export must do without it."""
    needs_tokens: ClassVar[bool] = False
    """Whether it reads ``Block.tokens``, for which held-out documents are tokenised again."""
    beyond_words: ClassVar[bool] = False
    """Whether it can tell apart two documents that have the same words."""
    knows_synonyms: ClassVar[bool] = False
    """Whether its typical columns hold for a text that shares no word with the class. If so, no
    other source's are asked."""
    uses_beliefs: ClassVar[bool] = False
    """Whether its columns are written by ``reconsider``, in place of ``fill``."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    def __init__(self, inputs: Inputs, stored: Mapping[str, float] | None = None) -> None:
        """With today's constants, or with those ``stored`` when the source was fitted."""
        self.inputs, self.corpus = inputs, inputs.corpus
        self.n_classes = len(self.corpus.labels)
        floors = {f"{name}_floor": it.floor for name, it in self.columns.items() if it.floor}
        self.constants = {"offers": float(self.share), **self.defaults, **floors}
        if stored is not None:
            if self.constants.keys() - stored.keys():
                raise damaged(f"its source {self.name!r} lacks a constant")
            self.constants = dict(stored)

    def count(self, constant: str, most: int) -> int:
        """A constant that sizes an array, once sure that it is from 0 to ``most``."""
        if not 0 <= self.constants[constant] <= most:
            raise damaged(f"the constant {constant!r} of its source {self.name!r} is out of range")
        return int(self.constants[constant])

    @classmethod
    def memory(cls, size: Size) -> int:
        """Bytes that it holds while the ranker's examples are gathered, beside the others'."""
        return 0

    def subsumed_by(self, other: Source) -> float:
        """The share by which another source shrinks this one's prior."""
        return 0.0 if other is self or self.beyond_words else other.subsumes

    def applies(self) -> bool:
        """Whether this corpus gives it anything to work with."""
        return self.inputs.n_labelled > 0

    def fit(self) -> None:  # noqa: B027
        """Fit what serves every fold: what no label enters, or what ``fill`` can subtract from."""

    def trained_on(self, usable: Array) -> Self:
        """A copy that knows the labels of only some stored documents, given as a mask.

        A source that leaves documents out exactly, by ``Batch.held_out``, returns itself.
        """
        return self

    def ready(self) -> None:  # noqa: B027
        """Build what only scoring needs. A source is not saved after this."""

    def save(self) -> Arrays:
        """The arrays from which ``load`` restores it. Unless ``needs_documents``, none may hold
        a document's own data, since an export copies them."""
        return {}

    def load(self, saved: Saved) -> None:
        """Restore what ``save`` gave. Classes and terms may have been added since it was saved."""
        self.fit()

    def update(self, saved: Saved, change: Change) -> Arrays:
        """The arrays to replace after a change that the corpus already holds. Not yet loaded.

        By default the source is fitted afresh, which a slow one should improve on.
        """
        self.fit()
        return self.trained_on(np.ones(self.corpus.size.documents, bool)).save()

    def export(self, target: Inputs) -> None:  # noqa: B027
        """Write any tables of its own into an exported model. Its arrays are copied for it."""

    def focus(self, block: Block) -> Block:
        """New documents as all the sources should see them."""
        return block

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array | None:
        """Up to n candidates for each document: int32 (documents, n), padded with -1.

        ``earlier`` holds those of the sources before it.
        """
        return None

    def tail(self, batch: Batch, n: int) -> Array | None:
        """As ``offer``, but best first and for any n: to rank more classes than the shortlist."""
        return None

    @abstractmethod
    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        """Write its columns into ``out``, float32 (documents, rows, candidates), from ``row``."""

    def reconsider(self, beliefs: Array, classes: Array, out: Array, row: int) -> None:  # noqa: B027
        """As ``fill``, given the ranker's first belief in each candidate."""

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        """Its account of a class for a batch of one document, given that class's raw values.

        ``values`` is empty if the class was not a candidate.
        """
        shown = ", ".join(f"{name} is {value:.2f}" for name, value in values.items())
        return Account(shown and f"By {self.name}, {shown}", dict(values))
