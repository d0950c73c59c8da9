"""What the layers above may ask of a method. They never branch on its name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from echosql.corpus import Corpus
from echosql.learning.folds import Groups
from echosql.runtime.budget import Size
from echosql.runtime.runner import Runner
from echosql.settings import Settings
from echosql.store.steps import Store
from echosql.types import Array, Block, Change, Evidence, Ranking


class Method(ABC):
    """A classifier whose whole state is in the tables of a model file.

    Its family's tables are declared in ``sql/FAMILY/schema.sql``, and its views and macros in
    ``sql/public/FAMILY.sql``. After ``load``, ``score`` runs no query and is safe across threads.
    """

    settings_type: ClassVar[type[Settings]]
    uses_unlabelled: ClassVar[bool] = False
    learns_from_names: ClassVar[bool] = False
    """Whether it can do without labelled documents, given names."""
    probabilistic: ClassVar[bool] = False
    """Whether the scores are probabilities."""
    typical_score: float | None = None
    """Once loaded: the mean probability of the best class for held-out training documents."""

    def __init__(self, corpus: Corpus, settings: Any) -> None:
        self.corpus = corpus
        self.store = corpus.store
        self.settings = settings

    def prepare(self, previous: Store | None = None) -> None:  # noqa: B027
        """Called in a new file, before its documents are stored.

        ``previous`` is the model that it replaces in a refit, which is open until ``fit`` returns.
        """

    def admit(self, n_documents: int, runner: Runner) -> None:  # noqa: B027
        """Refuse, while they are still being read, more documents than the method can take."""

    def memory(self, size: Size) -> int:
        """Bytes of arrays at the peak of fitting."""
        return size.for_training

    @abstractmethod
    def loaded_memory(self) -> int:
        """Bytes of arrays at the peak of ``load``."""

    @abstractmethod
    def fit(self, runner: Runner) -> None:
        """Fill the method's empty tables, and put the tuned values into ``self.settings``."""

    def update(self, change: Change, runner: Runner) -> bool:
        """Bring the tables in line with a change that the corpus already holds.

        Returns False if there is no shortcut, and the model must be fitted afresh.
        """
        return False

    @abstractmethod
    def load(self, runner: Runner) -> None:
        """Read and check the arrays that scoring needs."""

    @abstractmethod
    def score(self, block: Block, k: int) -> Ranking:
        """The best k classes (or all, if fewer), and more where the predicted set needs them.

        A class's score depends neither on k nor on the other documents.
        """

    @abstractmethod
    def held_out(self, k: int, runner: Runner) -> Ranking:
        """As ``score``, for every stored document, by parts that never saw it."""

    def groups(self, runner: Runner) -> Array:
        """Each stored document's group of copies and near copies, which are held out together."""
        return Groups.of(self.corpus.documents, self.settings.seed).numbers

    @abstractmethod
    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        """The evidence behind ``score`` for these classes, for a block of one document."""

    @abstractmethod
    def export(self, target: Corpus, runner: Runner) -> tuple[Ranking, Ranking, Array] | None:
        """Fill the method's tables in a model that has terms and classes but no documents.

        Returns None if its predictions stay the same. Otherwise: held-out rankings by the whole
        model and by the exported one, and the numbers of the documents ranked.
        """
