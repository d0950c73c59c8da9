"""Writes a model that only predicts, or a model's public tables as Parquet."""

from pathlib import Path

import numpy as np

from echosql import methods
from echosql.api.classifier import Classifier
from echosql.api.results import Summary
from echosql.corpus import Corpus, blocks
from echosql.errors import ModelError
from echosql.notices import inform
from echosql.runtime import arrays
from echosql.store import file, schema
from echosql.store.steps import columns_of
from echosql.types import Labelled, Ranking

KEPT = ("facts", "settings", "characters", "terms", "classes", "names", "hierarchy", "retired")
"""The corpus's tables, but for its documents."""
WRITTEN_BY_PEOPLE = ("stored_contents", "stored_corrections")


def model(whole: Classifier, path: Path, overwrite: bool = False) -> Summary:
    """Write at ``path`` a model that only predicts. It replaces an export, but no full model."""
    whole.need_documents("export")
    whole.require_memory("Exporting this model", whole.loaded_memory // 3)
    budget, method = whole.budget, whole.method
    with file.creating(path, methods.family(whole.name), budget, [whole.path], whole.path) as store:
        if not overwrite and (facts := file.facts_at(path)) and "exported" not in facts:
            raise ModelError(
                f"{path} is a full model, whose documents an export would discard. "
                "Give another path, or --overwrite."
            )
        store.execute("DELETE FROM stored_facts")
        store.copy_from(whole.store, *(f"stored_{table}" for table in KEPT))
        store.set_facts(exported=True)
        compared = method.export(Corpus(store), whole.runner)
    done = Summary(
        path=str(path),
        bytes=path.stat().st_size,
        original_bytes=whole.store.query("store/info")["bytes"][0].as_py(),
        cost=0.0,
    )
    cost = "Its predictions are the same, so it costs nothing in accuracy."
    if compared is not None:
        documents = blocks.take_lists(compared[2], *whole.corpus.labelled)
        before, after = (_precision(ranking, documents) for ranking in compared[:2])
        done |= {"original_p@1": before, "p@1": after, "cost": before - after}
        cost = (
            f"On {len(compared[2]):,} training documents, each held out, "
            f"P@1 goes from {before:.1%} to {after:.1%}."
        )
    sizes = f"{done['bytes'] / 1e6:,.1f} MB, from {done['original_bytes'] / 1e6:,.1f} MB"
    inform(f"Wrote {path} ({sizes}). {cost}")
    return done


def without_text(whole: Classifier, path: Path) -> None:
    """Copy a model to a private folder, less its texts and corrections. It predicts the same."""
    family, source = methods.family(whole.name), whole.store
    with file.empty_model(path, family, whole.budget) as store:
        store.execute("DELETE FROM stored_facts")
        store.copy_from(
            source, *(it for it in schema.tables(family) if it not in WRITTEN_BY_PEOPLE)
        )
        if "stored_contents" in schema.tables(family):
            store.insert("stored_contents", **columns_of(source.query("store/without_text")))


def _precision(ranking: Ranking, documents: Labelled) -> float:
    offsets, classes = documents
    hits = ranking.classes[arrays.rows_of(offsets), 0] == classes
    return int(hits.sum()) / max(1, int(np.count_nonzero(np.diff(offsets))))
