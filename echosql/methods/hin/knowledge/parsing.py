"""Parses a new model's stored documents: learns the lexicon, and stores mentions and facts."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from echosql.corpus import Corpus
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge import lexicon
from echosql.methods.hin.knowledge.facts import FactReader
from echosql.methods.hin.knowledge.graph import Graph
from echosql.methods.hin.knowledge.grounding import Grounder, Mentions
from echosql.methods.hin.knowledge.pairs import Layout
from echosql.methods.hin.settings import NetworkSettings
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, columns_of
from echosql.types import Array

TOKENS_AT_ONCE = 200_000
SAMPLE_TOKENS = 400_000
"""The lexicon is learned from documents with so many tokens in all."""


def batches(corpus: Corpus) -> Iterator[Array]:
    """The numbers of the stored documents, in runs of about equal text."""
    groups = np.cumsum(corpus.documents.lengths + 1) // TOKENS_AT_ONCE
    yield from np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1)


def parse_corpus(
    corpus: Corpus,
    grounder: Grounder,
    previous: Store | None,
    settings: NetworkSettings,
    runner: Runner,
) -> None:
    """Fill the tables of mentions, facts, the lexicon and the shared context.

    A document without text has the phrases that the ``previous`` model found in it.
    """
    store, also = corpus.store, _inherited_phrases(corpus, grounder, previous)
    if settings.filter == "dfbsf":
        found = runner.map(
            lambda rows: grounder.candidates(corpus.texts(rows))[2] + also[rows], batches(corpus)
        )
        grounder.context = grounder.filter.corpus_context(
            np.sum([tables.frequencies(part) for part in found], axis=0)
        )
        weighed = np.flatnonzero(grounder.context)
        store.insert("stored_type_context", type_id=weighed, weight=grounder.context[weighed])
    reader = None
    if relations := grounder.base.relations:
        graph = Graph(grounder.base, store)
        learned_lexicon(corpus, grounder, graph, settings.seed).save(store, relations)
        reader = FactReader(corpus, graph)

    def parse(rows: Array) -> tuple[Array, Mentions, pa.Table | None]:
        passage = grounder(corpus.texts(rows), also[rows])
        return rows, passage.mentions, reader(passage) if reader else None

    with progress("Parsing", len(corpus.documents)) as advance:
        for rows, mentions, facts in runner.map(parse, batches(corpus)):
            mentions.save(store, rows)
            if facts:
                numbers = rows[arrays.flat(facts["document_id"], np.int32)]
                store.insert(
                    "stored_relations",
                    **columns_of(facts) | {"document_id": numbers},
                )
            advance(len(rows))
    if also.nnz:
        store.run("hin/textless_relations")


def learned_lexicon(corpus: Corpus, grounder: Grounder, graph: Graph, seed: int) -> lexicon.Lexicon:
    """The lexicon that a sample of the stored documents teaches."""
    lengths = corpus.documents.lengths
    order = np.random.default_rng(seed).permutation(len(lengths))
    sample = np.sort(order[np.cumsum(lengths[order]) - lengths[order] < SAMPLE_TOKENS])
    names = lexicon.spoken(grounder.base.relations, corpus.tokeniser)
    return lexicon.learn(Layout(grounder(corpus.texts(sample)), graph), graph, names, seed)


def inherited(corpus: Corpus, previous: Store) -> pa.Table:
    """``document_id``, ``phrase`` and ``count``: what the model before this one found in the
    documents whose text is not known."""
    return previous.query("hin/inherited", textless=corpus.store.query("hin/textless"))


def _inherited_phrases(corpus: Corpus, grounder: Grounder, previous: Store | None) -> csr_array:
    """``inherited`` as documents × phrases."""
    phrases = grounder.base.phrases
    if previous is None:
        return csr_array((len(corpus.documents), len(phrases)))
    found = inherited(corpus, previous)
    numbers = pc.index_in(found["phrase"].cast(phrases.type), phrases)
    rows, _, counts = found.filter(numbers.is_valid()).columns
    places = arrays.flat(rows, np.int32), arrays.flat(numbers.drop_null(), np.int32)
    return tables.entries(
        *places, arrays.flat(counts, np.float64), (len(corpus.documents), len(phrases))
    )
