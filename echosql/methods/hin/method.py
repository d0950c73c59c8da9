"""What the five HIN methods do alike: ground documents, train, score, explain and export."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from echosql.corpus import Corpus
from echosql.methods.hin import tables
from echosql.methods.hin.explain import Explainer
from echosql.methods.hin.knowledge.base import TABLES, KnowledgeBase
from echosql.methods.hin.knowledge.grounding import Grounder, Mentions, Passage
from echosql.methods.hin.learners.trained import Classifier, Trained
from echosql.methods.hin.paths.features import Features, Form
from echosql.methods.hin.settings import NetworkSettings
from echosql.methods.protocol import Method
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.runtime.budget import Budget, Size
from echosql.runtime.runner import Runner
from echosql.store.steps import Store
from echosql.taxonomy.names import primary
from echosql.types import Block, Evidence, Ranking

# These import scikit-learn or more of SciPy, which would double the time to a first prediction.
lazy from echosql.methods.hin.knowledge import parsing, specification
lazy from echosql.methods.hin.knowledge.facts import FactReader
lazy from echosql.methods.hin.knowledge.graph import Graph
lazy from echosql.methods.hin.learners.training import LEARNERS, Grounded


class HinMethod(Method):
    """A classifier on the network of documents, words and a knowledge base's entities."""

    classifier_type: ClassVar[type[Classifier]]
    settings: NetworkSettings
    _previous: Store | None = None

    def prepare(self, previous: Store | None = None) -> None:
        self._previous = previous
        if previous is None:
            specification.locate(self.settings.kb)

    def admit(self, n_documents: int, runner: Runner) -> None:
        LEARNERS[type(self.settings)].admit(n_documents, runner)

    def memory(self, size: Size) -> int:
        training = size.for_training + LEARNERS[type(self.settings)].memory(size, self.settings)
        return self._stored_bytes["knowledge"] + training

    def loaded_memory(self) -> int:
        return sum(self._stored_bytes.values())

    @cached_property
    def _stored_bytes(self) -> dict[str, int]:
        sizes: dict[str, int] = self.store.query("hin/memory").to_pylist()[0]
        return sizes

    def _check_size(self, runner: Runner, beside: int = 0) -> None:
        """Refuse to train on the stored documents, now that their classes are known too."""
        documents, n_terms = self.corpus.documents, len(self.corpus.terms)
        n_labels, n_classes = np.diff(documents.class_offsets), len(np.unique(documents.classes))
        LEARNERS[type(self.settings)].check(int(np.count_nonzero(n_labels)), n_classes, runner)
        size = Size(len(documents), n_terms, len(documents.terms), n_classes, documents.n_links)
        job = f"Training {n_classes:,} classes on {len(documents):,} such documents"
        Budget.of_runner(runner).require(self.memory(size) + beside, job)

    @cached_property
    def grounder(self) -> Grounder:
        base, language = KnowledgeBase.load(self.store), primary(self.settings.language)
        return Grounder(base, self.corpus.tokeniser, language, self.settings.filter)

    @cached_property
    def fact_reader(self) -> FactReader | None:
        """None if the base has no relation to read."""
        base = self.grounder.base
        return FactReader(self.corpus, Graph(base, self.store)) if base.relations else None

    def fit(self, runner: Runner) -> None:
        self._check_size(runner)
        if self.corpus.documents.weights is not None:
            warn("The HIN methods count every document once. The weights are kept, but not used.")
        specification.specify(self.corpus, self.settings, self._previous, runner)
        del self._stored_bytes
        self._check_size(runner)
        parsing.parse_corpus(self.corpus, self.grounder, self._previous, self.settings, runner)
        trained, self.settings = self.grounded().train(self.settings, runner)
        trained.save(self.store)

    def grounded(self) -> Grounded:
        """The stored documents with their stored mentions, ready to train on."""
        base, facts = self.grounder.base, self.store.query("hin/new_facts")
        heads, tails = (
            arrays.within(arrays.flat(column, np.int32), base.n_entities, "the facts' entities")
            for column in facts.columns
        )
        counts = self._nodes(self.corpus.documents, Mentions.load(self.store, base))
        return Grounded.of(self.corpus, base, (heads, tails), counts, self.settings)

    def _nodes(self, block: Block, mentions: Mentions) -> csr_array:
        """documents × nodes: the counts of the model's terms, and then of the entities."""
        n_terms, phrases = len(self.corpus.terms), mentions.phrases
        tables.require(phrases.shape[0] == len(block), "the mentions")
        known = block.terms < n_terms
        return tables.entries(
            np.r_[arrays.rows_of(block.offsets)[known], arrays.rows_of(phrases.indptr)],
            np.r_[block.terms[known], n_terms + mentions.entities],
            np.concatenate([block.counts[known], phrases.data], dtype=np.float32),
            (len(block), n_terms + self.grounder.base.n_entities),
        )

    def _passage(self, block: Block) -> Passage:
        return self.grounder(
            arrays.strings([""] * len(block)) if block.texts is None else block.texts
        )

    def load(self, runner: Runner) -> None:
        context, rows = self.grounder.context, self.store.select("FROM stored_type_context")
        weighed = arrays.within(arrays.flat(rows["type_id"], np.int32), len(context), "types")
        context[weighed] = tables.finite(rows["weight"])
        n_nodes = len(self.corpus.terms) + self.grounder.base.n_entities
        features = Features.load(self.store, n_nodes, Form.of(self.settings))
        n_classes = len(self.corpus.labels)
        self._trained = Trained.load(self.store, self.classifier_type, features, n_classes)

    def score(self, block: Block, k: int) -> Ranking:
        counts = self._nodes(block, self._passage(block).mentions)
        return self._trained.rank(counts, self._trained.width(k))

    def held_out(self, k: int, runner: Runner) -> Ranking:
        self._check_size(runner, beside=self._stored_bytes["classifier"])
        return self.grounded().held_out(self.settings, self._trained.width(k), runner)

    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        passage = self._passage(block)
        facts = self.fact_reader(passage, with_phrases=True).to_pylist() if self.fact_reader else []
        counts = self._nodes(block, passage.mentions)
        explainer = Explainer(
            self.corpus, self.grounder.base, self._trained, passage, facts, counts
        )
        return [explainer.evidence(class_id) for class_id in classes]

    def export(self, target: Corpus, runner: Runner) -> None:
        target.store.copy_from(self.store, *TABLES, "stored_type_context", "stored_lexicon")
        self._trained.save(target.store)
