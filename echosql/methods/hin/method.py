"""What the five HIN methods do alike: ground documents, train, score, explain and export."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from echosql.corpus import Corpus, blocks
from echosql.methods.hin import tables
from echosql.methods.hin.explain import Explainer
from echosql.methods.hin.knowledge import base as kb
from echosql.methods.hin.knowledge.filters import Mentions, SemanticFilter
from echosql.methods.hin.knowledge.matching import Matcher
from echosql.methods.hin.learners.trained import Classifier, Trained
from echosql.methods.hin.paths.features import Features, Form
from echosql.methods.protocol import Method
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.budget import Budget, Size
from echosql.runtime.runner import Runner
from echosql.types import Block, Evidence, Ranking

# These import scikit-learn, which would double the time to a first prediction.
lazy from echosql.methods.hin.knowledge.importing import copy_knowledge_base
lazy from echosql.methods.hin.learners.learner import Learner
lazy from echosql.methods.hin.learners.training import LEARNERS, Grounded


@dataclass(frozen=True)
class Knowledge:
    base: kb.KnowledgeBase
    matcher: Matcher
    filter: SemanticFilter


class HinMethod(Method):
    kept_tables = kb.TABLES
    classifier_type: ClassVar[type[Classifier]]

    def __init__(self, corpus: Corpus, settings: Any) -> None:
        super().__init__(corpus, settings)
        self._knowledge: Knowledge | None = None
        self._reading = threading.Lock()

    @property
    def knowledge(self) -> Knowledge:
        if self._knowledge is None:
            with self._reading:
                if self._knowledge is None:
                    base = kb.KnowledgeBase.load(self.store)
                    matcher = Matcher(base, self.corpus.tokeniser)
                    chooser = SemanticFilter(base, self.settings.filter)
                    self._knowledge = Knowledge(base, matcher, chooser)
        return self._knowledge

    def prepare(self) -> None:
        source, language = self.settings.kb, self.settings.language
        copy_knowledge_base(source, language, self.store, self.corpus.tokeniser)

    def admit(self, n_documents: int, runner: Runner) -> None:
        self._learner.admit(n_documents, runner)

    def memory(self, size: Size) -> int:
        training = size.for_training + self._learner.memory(size, self.settings)
        return self._stored_bytes["knowledge"] + training

    def loaded_memory(self) -> int:
        return sum(self._stored_bytes.values())

    @cached_property
    def _stored_bytes(self) -> dict[str, int]:
        return self.store.query("hin/memory").to_pylist()[0]

    def _check_size(self, runner: Runner, beside: int = 0) -> None:
        """Refuse to train on the stored documents, now that their classes are known too."""
        documents, n_terms = self.corpus.documents, len(self.corpus.terms)
        n_labels, n_classes = np.diff(documents.class_offsets), len(np.unique(documents.classes))
        self._learner.check(int(np.count_nonzero(n_labels)), n_classes, runner)
        links = int(np.diff(documents.offsets) @ n_labels)
        size = Size(len(documents), n_terms, len(documents.terms), n_classes, links)
        job = f"Training {n_classes:,} classes on {len(documents):,} such documents"
        Budget.of_runner(runner).require(self.memory(size) + beside, job)

    @property
    def _learner(self) -> type[Learner]:
        return LEARNERS[self.settings_type]

    def annotate(self, texts: pa.Array) -> pa.Array:  # type: ignore[override]
        return self.knowledge.matcher.annotate(texts)

    def _phrases(self, block: Block) -> csr_array:
        """documents × phrases, before any filter."""
        rows = phrases = np.zeros(0, np.int32)
        if block.annotations is not None:
            rows, phrases = self.knowledge.matcher.number(block.annotations)
        shape = (len(block), len(self.knowledge.base.phrases))
        return tables.entries(rows, phrases, np.ones(len(rows)), shape)

    def _ground(self, block: Block) -> tuple[csr_array, Mentions]:
        """documents × nodes, and the mentions behind the entities among them."""
        mentions = self.knowledge.filter(self._phrases(block), self._context)
        n_terms, known = len(self.corpus.terms), block.terms < len(self.corpus.terms)
        rows = [arrays.rows_of(block.offsets)[known], arrays.rows_of(mentions.phrases.indptr)]
        counts = tables.entries(
            np.concatenate(rows),
            np.concatenate([block.terms[known], n_terms + mentions.entities]),
            np.concatenate([block.counts[known], mentions.phrases.data], dtype=np.float32),
            (len(block), n_terms + self.knowledge.base.n_entities),
        )
        return counts, mentions

    def grounded(self, runner: Runner, record: bool = False) -> Grounded:
        """The stored documents, ready to train on. With ``record``, their mentions are stored."""
        documents, size = self.corpus.documents, runner.block_size

        def ground(start: int) -> tuple[csr_array, Mentions]:
            return self._ground(blocks.cut(documents, start, min(start + size, len(documents))))

        parts, starts = [], range(0, len(documents), size)
        with progress("Grounding", len(documents)) as advance:
            for start, (part, mentions) in zip(starts, runner.map(ground, starts), strict=True):
                parts.append(part)
                if record:
                    self.store.insert("stored_mentions", **mentions.columns(start))
                advance(part.shape[0])
        counts = vstack(parts, format="csr")
        parts.clear()
        return Grounded.of(self.corpus, self.knowledge.base, counts, self.settings.stop_words)

    def fit(self, runner: Runner) -> None:
        self._check_size(runner)
        documents = self.corpus.documents
        self._context = self.knowledge.filter.corpus_context(lambda: self._phrases(documents))
        weighed = np.flatnonzero(self._context)
        self.store.insert("stored_type_context", type_id=weighed, weight=self._context[weighed])
        trained, self.settings = self.grounded(runner, record=True).train(self.settings, runner)
        trained.save(self.store)

    def load(self, runner: Runner) -> None:
        base, rows = self.knowledge.base, self.store.select("FROM stored_type_context")
        self._context = np.zeros(base.types.shape[1])
        weighed = arrays.within(arrays.flat(rows["type_id"], np.int32), len(self._context), "types")
        self._context[weighed] = tables.finite(rows["weight"])
        n_nodes = len(self.corpus.terms) + base.n_entities
        features = Features.load(self.store, n_nodes, Form.of(self.settings))
        n_classes = len(self.corpus.labels)
        self._trained = Trained.load(self.store, self.classifier_type, features, n_classes)

    def score(self, block: Block, k: int) -> Ranking:
        return self._trained.rank(self._ground(block)[0], self._trained.width(k))

    def held_out(self, k: int, runner: Runner) -> Ranking:
        self._check_size(runner, beside=self._stored_bytes["classifier"])
        return self.grounded(runner).held_out(self.settings, self._trained.width(k), runner)

    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        explainer = Explainer(self.corpus, self._trained, block, *self._ground(block))
        return [explainer.evidence(class_id) for class_id in classes]

    def export(self, target: Corpus, runner: Runner) -> None:
        target.store.copy_from(self.store, *self.kept_tables, "stored_type_context")
        self._trained.save(target.store)
