"""Splits a decision value among the meta-paths, words and entities that made it."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from echosql.corpus import Corpus
from echosql.corpus.tokens import take_words
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.filters import Mentions
from echosql.methods.hin.knowledge.matching import forms
from echosql.methods.hin.learners.trained import Trained
from echosql.methods.hin.paths.features import ANY_DOCUMENT
from echosql.runtime import arrays
from echosql.store.steps import as_table
from echosql.types import Array, Block, Evidence

Rows = list[dict[str, Any]]


def _most_telling(rows: Rows) -> Rows:
    return sorted((row for row in rows if row["contribution"]), key=lambda r: -r["contribution"])


class Explainer:
    """For one document."""

    def __init__(
        self, corpus: Corpus, trained: Trained, block: Block, counts: csr_array, mentions: Mentions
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

        # The document's own words, singular or plural, that make up each entity's phrases.
        unknown = take_words(block.unknown, block.terms[block.terms >= n_terms] - n_terms)
        words = self._terms + arrays.arrow_strings(*unknown).to_pylist()
        written = defaultdict(set)
        for keys in forms(arrays.utf8(arrays.strings(words))):
            for key, word in zip(keys.tolist(), words, strict=True):
                written[key].add(word)
        phrases = mentions.spellings.take(arrays.arrow(mentions.phrases.indices))
        tokens = corpus.tokeniser.tokens(phrases)
        self._aliases: dict[int, list[str]] = defaultdict(list)
        self._words: dict[int, set[str]] = defaultdict(set)
        for at, phrase in enumerate(phrases.to_pylist()):
            node = n_terms + int(mentions.entities[at])
            self._aliases[node].append(phrase)
            for word in tokens.words[tokens.offsets[at] : tokens.offsets[at + 1]]:
                self._words[node] |= written[int(tokens.keys[word])]

    def evidence(self, class_id: int) -> Evidence:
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
        return Evidence(
            class_id,
            float(self._ranking.scores[0, ranked[0]]),
            int(ranked[0]) + 1,
            facts,
            {name: _most_telling(rows) for name, rows in found_tables.items()},
            highlights,
        )

    def _nodes(self, parts: Array) -> tuple[Rows, Rows, dict[str, float]]:
        terms, entities = [], []
        support: dict[str, float] = defaultdict(float)
        nodes = zip(self._counts.indices.tolist(), self._counts.data, parts.tolist(), strict=True)
        for at, (node, count, part) in enumerate(nodes):
            figures = {"count": float(count), "contribution": part}
            if node < self._n_terms:
                words = {self._terms[at]}
                terms.append({"term": self._terms[at], **figures})
            else:
                words, alias = self._words[node], ", ".join(self._aliases[node])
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
