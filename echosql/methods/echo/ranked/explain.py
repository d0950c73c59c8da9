"""Asks each source for its account of a class, and finds how much each moved the ranker."""

from collections.abc import Sequence

import numpy as np

from echosql.methods.echo.ranked.decide import Decider
from echosql.methods.echo.ranked.shortlist import Candidates, Ensemble
from echosql.types import Block, Evidence

MATTERS = 0.25
"""A source is put into words if it moves the log odds of the class by this much."""


def explain(
    ensemble: Ensemble, decider: Decider, block: Block, classes: Sequence[int]
) -> list[Evidence]:
    """For a block of one document. A class that is not a candidate has the score 0."""
    batch, layout = ensemble.batch(block), ensemble.layout
    raw, found = ensemble.gather_raw(batch).evidence[0], ensemble.gather(batch)
    ranking = decider.rank(found, ensemble.width)
    ranked, candidates = ranking.classes[0].tolist(), found.classes[0].tolist()
    raw[layout.gathered :] = found.evidence[0, layout.gathered :]

    def evidence(target: int) -> Evidence:
        column = candidates.index(target) if target in candidates else None
        made = Evidence(target, 0.0, None, {"candidate": False})
        effects: dict[str, tuple[float, float]] = {}
        if column is not None:
            score, effects = (
                float(ranking.scores[0, ranked.index(target)]),
                _effects(decider, found, column),
            )
            rows = [
                {"evidence": name, "without_it": without, "effect": score - without}
                for name, (_, without) in effects.items()
            ]
            made = Evidence(
                target, score, ranked.index(target) + 1, {"candidate": True}, {"ranker": rows}
            )
        sentences = {}
        for source in reversed(ensemble.sources):
            names = source.columns if column is not None else ()
            values = {name: float(raw[layout.rows[name], column]) for name in names}
            account = source.explain(batch, target, values)
            sentences[source.name] = account.sentence
            made.facts.update(account.facts)
            made.tables.update(account.tables)
            for term, share in account.highlights.items():
                made.highlights[term] = made.highlights.get(term, 0) + share
        total = sum(made.highlights.values())
        shares = sorted(made.highlights.items(), key=lambda item: -item[1])
        made.highlights.clear()
        made.highlights.update((term, share / total) for term, share in shares)
        if column is None:
            made.reasons.append("No source of evidence put it on the shortlist.")
            made.reasons.extend(f"{sentence}." for sentence in sentences.values() if sentence)
        for place, (name, (moved, _)) in enumerate(
            item for item in effects.items() if sentences[item[0]]
        ):
            if abs(moved) >= MATTERS or not place:
                side, said = "For" if moved > 0 else "Other classes do better", sentences[name]
                made.reasons.append(f"{side}: {said[0].lower()}{said[1:]}.")
        return made

    return [evidence(int(target)) for target in classes]


def _effects(decider: Decider, found: Candidates, column: int) -> dict[str, tuple[float, float]]:
    """For each source, greatest first: how far it moves a candidate's logit, and the probability
    if its evidence were that of the median other candidate."""
    layout, (classes, x) = decider.ranker.layout, found
    others = (classes[0] >= 0) & (np.arange(classes.shape[1]) != column)
    typical = np.median(x[0][:, others], axis=1) if others.any() else np.zeros(len(layout))
    owners, actual = (
        np.array(list(layout.owners.values())),
        decider.ranker.forward(found).logits[0, column],
    )
    # A row that is the same for the whole document says nothing of one candidate.
    varies = np.array(
        [not name.startswith("best_") and name not in ("length", "ceiling") for name in layout.rows]
    )
    effects = {}
    for name in layout.starts:
        levelled, decider_without = Candidates(classes, x.copy()), decider.without(name)
        chosen = (owners == name) & varies
        levelled.evidence[0, chosen, column] = typical[chosen]
        if moved := float(actual - decider_without.ranker.forward(levelled).logits[0, column]):
            effects[name] = moved, float(decider_without.probabilities(levelled)[0, column])
    return dict(sorted(effects.items(), key=lambda item: -abs(item[1][0])))
