"""Shows the evidence that the ranker was given for a class, and what it made of each kind."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from echosql.corpus import Corpus
from echosql.kernels.wiring import Calibration
from echosql.methods.echo import explain as echoes
from echosql.methods.echo.ranked.evidence import ROW, ROWS, Case, Sources
from echosql.methods.echo.ranked.rehearsal import Judge
from echosql.types import Block, Evidence

KINDS = {
    "echo": ("top_down", "bottom_up", "echo"),
    "neighbours": ROWS[ROW["nearest"] : ROW["size"]],
    "margin": ("margin", "margin_gap"),
    "topic": ("topic", "topic_gap"),
    "name": tuple(name for name in ROWS if name.startswith("name_")),
    "class size": ("size",),
}


def explain(
    corpus: Corpus,
    sources: Sources,
    calibration: Calibration,
    judge: Judge,
    block: Block,
    classes: Sequence[int],
) -> list[Evidence]:
    """A class that is not a candidate has the score 0, and only its echo to show."""
    echo, case = sources.echo, sources.gather(block)
    ranking = judge.rank(case.evidence, case.candidates, sources.width)
    ranked, query = ranking.classes[0].tolist(), echo.query(block)

    def extend(found: Evidence) -> Evidence:
        target = found.class_id
        facts = found.facts | {"s": found.score, "candidate": target in ranked}
        tables = dict(found.tables)
        if sources.documents:
            tables["similar_documents"] = _neighbours(corpus, sources, case, target)
        if target not in ranked:
            return replace(found, score=0.0, rank=None, facts=facts, tables=tables)
        place, column = ranked.index(target), case.candidates[0].tolist().index(target)
        for name in ("margin", "topic", "name_match"):
            facts[name] = float(case.evidence[0, ROW[name], column])
        tables["ranker"] = _effects(judge, case, column)
        score = float(ranking.scores[0, place])
        return replace(found, score=score, rank=place + 1, facts=facts, tables=tables)

    parts = echoes.explain(corpus, echo.network, query, calibration, classes, echo.weights)
    return [extend(found) for found in parts]


def _neighbours(corpus: Corpus, sources: Sources, case: Case, target: int) -> list[dict[str, Any]]:
    """The class's own among the nearest documents."""
    offsets, classes = sources.labelled
    rows = [
        {"id": corpus.ids[row].as_py(), "similarity": similarity}
        for row, similarity in zip(
            case.neighbours[0].tolist(), case.similarities[0].tolist(), strict=True
        )
        if row >= 0 and target in classes[offsets[row] : offsets[row + 1]]
    ]
    return sorted(rows, key=lambda row: -row["similarity"])[: echoes.MOST_SIMILAR]


def _effects(judge: Judge, case: Case, column: int) -> list[dict[str, Any]]:
    """The probability that the ranker gives if one kind of evidence is the median candidate's."""
    x, candidates = case.evidence, case.candidates
    typical = np.median(x[0][:, candidates[0] >= 0], axis=1)
    actual, rows = float(judge.probabilities(x, candidates)[0, column]), []
    for kind, names in KINDS.items():
        levelled, chosen = x.copy(), [ROW[name] for name in names]
        levelled[0, chosen, column] = typical[chosen]
        without = float(judge.probabilities(levelled, candidates)[0, column])
        if without != actual:
            rows.append({"evidence": kind, "without_it": without, "effect": actual - without})
    return sorted(rows, key=lambda row: -abs(row["effect"]))
