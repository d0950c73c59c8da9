"""Builds the sources of evidence from the corpus, two at a time."""

from typing import Any

from echosql.corpus import Corpus
from echosql.methods.echo.ranked import names
from echosql.methods.echo.ranked.evidence import Sources
from echosql.methods.echo.ranked.margins import Scorer
from echosql.methods.echo.ranked.neighbours import Index
from echosql.methods.echo.ranked.spreading import Spreading
from echosql.methods.echo.ranked.topics import Topics
from echosql.methods.echo.ranked.vectors import Space
from echosql.runtime.runner import Runner
from echosql.types import Array, Block


def assemble(
    corpus: Corpus, settings: Any, runner: Runner, fitted: Spreading | None = None
) -> Sources:
    """With the stored echo, margins and topics; or with a fitted echo, and neither yet."""
    n_documents, n_classes = corpus.size.documents, len(corpus.labels)

    def features() -> tuple[tuple[Block, Array, Array], Space]:
        spelled = names.spell(corpus)
        return spelled, Space(corpus, spelled[0].unknown, settings)

    (spelled, space), (echo, labelled) = runner.both(
        features, lambda: (fitted or Spreading.load(corpus, settings), corpus.labelled)
    )

    def index() -> Index | None:
        if not n_documents:
            return None
        # A search walks more postings in a larger corpus, where their lists are longer.
        budget = min(3000 + n_documents // 80, 5000)
        return Index(space.stored(corpus, runner), space.size, budget, runner)

    def others() -> tuple[Scorer | None, Topics | None, names.Names | None]:
        named = names.Names(spelled, n_classes, space, runner) if len(spelled[0]) else None
        if fitted:
            return None, None, named
        stored = corpus.store, n_classes, space.size
        return Scorer.load(*stored, runner), Topics.load(*stored), named

    neighbours, parts = runner.both(index, others)
    return Sources(echo, *parts, neighbours, labelled, space, corpus.class_sizes)
