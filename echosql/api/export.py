"""Copies of a model for other places: an export, which only predicts, and one without text."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from echosql import methods
from echosql.api import build
from echosql.api.classifier import Classifier
from echosql.api.results import Summary
from echosql.corpus import Corpus, blocks
from echosql.errors import ModelError
from echosql.notices import inform
from echosql.runtime import arrays
from echosql.store import file, opening, schema
from echosql.store.steps import Store, columns_of
from echosql.types import Labelled, Ranking

EXPORTED = (
    *("facts", "settings", "characters", "terms", "classes"),
    *("names", "descriptions", "notations", "related", "hierarchy", "retired"),
)
"""The corpus's tables that say nothing of any one document. No other is copied to an export."""
FROM_TEXT = ("stored_contents", "stored_relations")
"""The tables that hold what documents say: their text, and the facts read in it."""


def model(whole: Classifier, path: Path, overwrite: bool = False) -> Summary:
    """Write at ``path`` a model that only predicts. It replaces an export, but no full model."""
    whole.need_documents("export")
    whole.require_memory("Exporting this model", whole.loaded_memory // 3)
    original_bytes = whole.store.query("store/info")["bytes"][0].as_py()
    family = methods.family(whole.name)
    with file.creating(path, family, whole.budget, [whole.path], whole.path) as store:
        if not overwrite and (facts := file.facts_at(path)) and "exported" not in facts:
            raise ModelError(
                f"{path} is a full model, whose documents an export would discard. "
                "Give another path, or --overwrite."
            )
        with _freshly_fitted(whole, store.file.with_name("refitted.duckdb")) as source:
            figures, cost = _fill(store, source)
            if source is not whole and "p@1" not in figures:
                cost = "It predicts as the model would after 'learn --refresh'."
    done = Summary(path=str(path), bytes=path.stat().st_size, original_bytes=original_bytes)
    inform(
        f"Wrote {path} ({done['bytes'] / 1e6:,.1f} MB, from {original_bytes / 1e6:,.1f} MB). {cost}"
    )
    done.update(figures)
    return done


@contextmanager
def _freshly_fitted(whole: Classifier, scratch: Path) -> Iterator[Classifier]:
    """The model, or a fresh fit of it if its terms are not in the order of one.

    ``learn`` and format 1 number terms as they come, which shows the words that stood together.
    """
    if whole.corpus.is_canonical:
        yield whole
        return
    inform("Fitting a copy afresh, so that the order of the export's vocabulary says nothing.")
    with file.empty_model(scratch, methods.family(whole.name), whole.budget) as store:
        build.fit_again(whole, store)
    whole.corpus.release()
    with closing(opening.as_stored(scratch, whole.budget)) as store:
        yield Classifier(store, whole.path, whole.budget)


def _fill(store: Store, source: Classifier) -> tuple[dict[str, float], str]:
    """Fill an empty export. Returns what that costs in accuracy, as figures and as a sentence."""
    store.execute("DELETE FROM stored_facts")
    store.copy_from(source.store, *(f"stored_{table}" for table in EXPORTED))
    store.execute("DELETE FROM stored_facts WHERE name = 'model_id'")  # A digest of the documents.
    store.set_facts(exported=True)
    source.overlay.export(store)
    compared = source.method.export(Corpus(store), source.runner)
    if compared is None:
        return {"cost": 0.0}, "Its predictions are the same, so it costs nothing in accuracy."
    documents = blocks.take_lists(compared[2], *source.corpus.labelled)
    before, after = (_precision(ranking, documents) for ranking in compared[:2])
    return {"cost": before - after, "original_p@1": before, "p@1": after}, (
        f"On {len(compared[2]):,} training documents, each held out, "
        f"P@1 goes from {before:.1%} to {after:.1%}."
    )


def _precision(ranking: Ranking, documents: Labelled) -> float:
    offsets, classes = documents
    hits = ranking.classes[arrays.rows_of(offsets), 0] == classes
    return int(hits.sum()) / max(1, int(np.count_nonzero(np.diff(offsets))))


def without_text(whole: Classifier, path: Path) -> None:
    """Copy a model to a private folder, less its documents' text. The copy predicts the same."""
    family, source = methods.family(whole.name), whole.store
    with file.empty_model(path, family, whole.budget) as store:
        store.execute("DELETE FROM stored_facts")
        store.copy_from(source, *(it for it in schema.tables(family) if it not in FROM_TEXT))
        store.insert("stored_contents", **columns_of(source.query("store/without_text")))
