"""Splits a decision value among the meta-paths, words and entities that made it."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from echosql.corpus import Corpus
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.methods.hin.knowledge.grounding import Passage
from echosql.methods.hin.knowledge.spelling import DOT
from echosql.methods.hin.learners.linear import CORPUS_PATH
from echosql.methods.hin.learners.trained import Trained
from echosql.methods.hin.paths.features import ANY_DOCUMENT
from echosql.runtime import arrays
from echosql.store.steps import as_table
from echosql.types import Array, Evidence

type Rows = list[dict[str, Any]]
"""A table of plain JSON values."""

NAMED = 3
"""How many words, entities or facts a sentence names."""
LEAST_SHARE = 0.05
"""Of all that speaks for a class, the least that earns a sentence."""


def _most_telling(rows: Rows) -> Rows:
    return sorted((row for row in rows if row["contribution"]), key=lambda r: -r["contribution"])


def _reasons(found: dict[str, Rows], facts: Rows) -> list[str]:
    """A sentence for each kind of evidence that speaks for a class, and for the text's facts."""
    ahead = {name: [row for row in rows if row["contribution"] > 0] for name, rows in found.items()}
    least = LEAST_SHARE * sum(row["contribution"] for row in ahead["meta_paths"])
    paths = {row["meta_path"] for row in ahead["meta_paths"] if row["contribution"] >= least}
    openings = {
        "terms": ("Its words speak for this class, above all", '"{term}"'),
        "entities": ("It mentions entities that go with this class:", "{name} ({types})"),
        "links": (
            "The knowledge base links it to this class's examples:",
            "{from} through {through}",
        ),
    }
    reasons = [
        f"{opening} {', '.join(each.format_map(row) for row in ahead[name][:NAMED])}."
        for name, (opening, each) in openings.items()
        if ahead[name] and sum(row["contribution"] for row in ahead[name]) >= least
    ]
    if CORPUS_PATH in paths:
        reasons.append(
            "It resembles the same training texts, labelled or not, as this class's examples do."
        )
    return reasons + [
        f"It states {fact['relation']}({fact['head']}, {fact['tail']})"
        + (f' by the words "{fact["phrase"]}"' if fact["phrase"] else "")
        + ("." if fact["known"] else ", which the knowledge base lacks.")
        for fact in sorted(facts, key=lambda fact: fact["known"])[:NAMED]
    ]


class Explainer:
    """Explains one document, from its node ``counts`` and the ``facts`` that it states."""

    def __init__(
        self,
        corpus: Corpus,
        base: KnowledgeBase,
        trained: Trained,
        passage: Passage,
        facts: Rows,
        counts: csr_array,
    ) -> None:
        self._trained, self._counts = trained, counts
        self._features = features = trained.classifier.features
        self._ranking = trained.rank(counts, len(trained.classes))
        self._n_terms = n_terms = len(corpus.terms)

        # A step's share of its feature is its part of the walks that reach the middle node.
        inputs = features.inputs(counts)
        steps = features.forth[inputs.indices]
        self._places, self._reached = arrays.rows_of(steps.indptr), steps.indices
        walks = steps.data * inputs.data[self._places]
        self._shares = walks * tables.inverse(np.bincount(steps.indices, walks))[steps.indices]

        known = counts.indices[counts.indices < n_terms]
        self._terms = corpus.terms.take(arrays.arrow(known)).to_pylist()
        nodes = np.union1d(counts.indices, features.middles[steps.indices])
        wanted = as_table(entity_id=nodes[nodes >= n_terms] - n_terms)
        found = corpus.store.query("hin/describe", wanted=wanted).to_pylist()
        self._entities = defaultdict(dict, {n_terms + row.pop("entity_id"): row for row in found})

        self._facts = [
            {
                "head": self._entities[n_terms + fact["head"]]["name"],
                "relation": fact["relation"],
                "tail": self._entities[n_terms + fact["tail"]]["name"],
                "phrase": fact["phrase"],
                "known": fact["known"],
            }
            for fact in facts
        ]

        # Each entity's aliases, and the document's own words that make them up.
        tokens, spans = passage.texts.tokens, passage.spans
        words = arrays.arrow_strings(*tokens.spellings).to_pylist()
        aliases = base.phrases.take(arrays.arrow(spans.phrases)).to_pylist()
        self._aliases: dict[int, set[str]] = defaultdict(set)
        self._words: dict[int, set[str]] = defaultdict(set)
        for node, alias, start, stop in zip(
            (n_terms + passage.entities).tolist(), aliases, spans.starts, spans.stops, strict=True
        ):
            self._aliases[node].add(alias)
            self._words[node].update(
                part for word in tokens.words[start:stop] for part in words[word].split(DOT)
            )

    def evidence(self, class_id: int) -> Evidence:
        """The paths' contributions add up to the decision less the bias, and so do the nodes'."""
        ranked = np.flatnonzero(self._ranking.classes[0] == class_id)
        if not len(ranked):
            return Evidence(class_id, 0.0, None)
        trained, features = self._trained, self._features
        machine = int(np.flatnonzero(trained.classes == class_id)[0])
        found, direct, through, centre = trained.classifier.contributions(self._counts, machine)
        by_path = np.bincount(features.path_ids[found], direct, len(features.names))
        by_path[np.array(features.kinds) == "corpus"] = through.sum() + centre
        by_feature = np.bincount(found, direct + through, len(features))
        by_step = by_feature[self._reached] * self._shares
        by_node = np.bincount(self._places, by_step, self._counts.nnz)
        facts = {
            "decision": float(trained.decide(self._counts)[0, machine]),
            "bias": float(trained.biases[machine]),
        }
        if "corpus" in features.kinds:
            facts["corpus_centre"] = float(centre)
        paths = [
            {"meta_path": name, "weight": float(weight), "contribution": float(part)}
            for name, weight, part in zip(features.names, features.weights, by_path, strict=True)
        ]
        terms, entities, highlights = self._nodes(by_node)
        found_tables = {
            "meta_paths": paths,
            "terms": terms,
            "entities": entities,
            "links": self._links(by_step),
        }
        found_tables = {name: _most_telling(rows) for name, rows in found_tables.items()}
        return Evidence(
            class_id,
            float(self._ranking.scores[0, ranked[0]]),
            int(ranked[0]) + 1,
            facts,
            found_tables | {"relations": self._facts},
            highlights,
            _reasons(found_tables, self._facts),
        )

    def _nodes(self, parts: Array) -> tuple[Rows, Rows, dict[str, float]]:
        """From each node's contribution: rows for terms and entities, and each word's share."""
        terms, entities = [], []
        support: dict[str, float] = defaultdict(float)
        nodes = zip(self._counts.indices.tolist(), self._counts.data, parts.tolist(), strict=True)
        for at, (node, count, part) in enumerate(nodes):
            figures = {"count": float(count), "contribution": part}
            if node < self._n_terms:
                words = {self._terms[at]}
                terms.append({"term": self._terms[at], **figures})
            else:
                words, alias = self._words[node], ", ".join(sorted(self._aliases[node]))
                entities.append({**self._entities[node], "alias": alias, **figures})
            for word in sorted(words):
                support[word] += part / len(words)
        total = sum(part for part in support.values() if part > 0)
        return terms, entities, {word: part / total for word, part in support.items() if part > 0}

    def _links(self, parts: Array) -> Rows:
        """The steps from a mentioned entity to another one, where walks meet."""
        features = self._features
        sources, middles = self._counts.indices[self._places], features.middles[self._reached]
        return [
            {
                "meta_path": features.names[features.path_ids[self._reached[step]]],
                "from": self._entities[sources[step]].get("name"),
                "through": self._entities[middles[step]].get("name"),
                "contribution": float(parts[step]),
            }
            for step in np.flatnonzero((sources != middles) & (middles != ANY_DOCUMENT))
        ]
