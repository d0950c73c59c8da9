"""Splits a class's echo among the terms that made it, and places it in its distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echosql.corpus import Corpus
from echosql.kernels.bundles import Calibration, Query
from echosql.methods.echo import distributions
from echosql.methods.echo.network import Network
from echosql.runtime import arrays
from echosql.types import Array, Block, Evidence

Rows = list[dict[str, Any]]

MOST_MISSING = 8
MOST_SIMILAR = 5


def explain(
    corpus: Corpus,
    network: Network,
    query: Query,
    calibration: Calibration,
    classes: Sequence[int],
    term_weights: Array | None = None,
) -> list[Evidence]:
    """The evidence for some classes of one new document, with S as the score and rank by S.

    ``term_weights`` are those that the query's activations already include.
    """
    everything = (np.array([0, len(network.p)]), np.arange(len(network.p), dtype=np.int32))
    top_down, bottom_up, echo, _ = network.echo(query, 1, everything).wanted.T
    nb, bs, bl, f = np.tile([0.0, 0.0, 0.0, 1.0], (len(echo), 1)).T
    if len(calibration.offsets):
        nb, bs, bl, f = distributions.calibrate(calibration, *everything, echo).T
    ranks = np.argsort(np.lexsort((network.label_order, -echo, -echo * f))) + 1

    known = query.terms < len(network.term_totals)
    activations = np.zeros(len(network.term_totals))
    activations[query.terms[known]] = query.activations[known]

    def evidence(target: int) -> Evidence:
        facts = {
            "top_down": float(top_down[target]),
            "bottom_up": float(bottom_up[target]),
            "p": float(network.p[target]),
            "echo": float(echo[target]),
        }
        if len(calibration.offsets):
            start, stop = calibration.offsets[target : target + 2]
            members = int(calibration.members_before[stop] - calibration.members_before[start])
            facts |= {"members": members, "bs": int(bs[target]), "bl": int(bl[target])}
            facts |= {"non_members": int(stop - start) - members, "nb": int(nb[target])}
            facts["f"] = float(f[target])
        tables, highlights = _terms(corpus, network, target, activations, term_weights)
        rank = int(ranks[target]) if echo[target] > 0 else None
        return Evidence(target, float(echo[target] * f[target]), rank, facts, tables, highlights)

    return [evidence(int(target)) for target in classes]


def shared_words(found: Evidence) -> str:
    """A sentence, without its full stop, on the words that made a class's echo."""
    words = [f'"{term}"' for term, share in found.highlights.items() if share >= 0.05][:4]
    if not words and not found.highlights:
        return "Its training documents have none of the text's telling words"
    listed = ", ".join(words[:-1]) + " and " * (len(words) > 1) + "".join(words[-1:])
    return f"Its training documents use {listed or "many of the text's words"}"


def reasons(found: Evidence) -> list[str]:
    """The echo and the calibration of equation 6, in sentences."""
    sentences, facts = [f"{shared_words(found)}."], found.facts
    if "f" in facts and found.highlights:
        sentences.append(
            f"The text echoes it more than {facts['bs']:,} of its {facts['members']:,} training "
            f"documents do, and less than {facts['nb']:,} documents of other classes."
        )
    return sentences


def _weights(network: Network, target: int) -> tuple[Array, Array, Array]:
    """The terms that are connected to a class, with their top-down and bottom-up weights."""
    postings, flat = network.connections, network.flat
    places = np.flatnonzero(postings.owners == target)
    places = places[postings.weights[places] > 0]
    terms, masses = postings.offsets.searchsorted(places, "right") - 1, postings.weights[places]
    return terms, masses / flat.divisors[target], masses / flat.term_totals[terms]


def _terms(
    corpus: Corpus, network: Network, target: int, activations: Array, term_weights: Array | None
) -> tuple[dict[str, Rows], dict[str, float]]:
    terms, top_down, bottom_up = _weights(network, target)
    spellings = corpus.terms.take(arrays.arrow(terms))
    activation, p = activations[terms], network.p[target]
    found = activation > 0

    def rows(chosen: Array, **columns: Array) -> Rows:
        words = spellings.take(arrays.arrow(chosen)).to_pylist()
        return [
            {"term": word} | {name: float(column[at]) for name, column in columns.items()}
            for word, at in zip(words, chosen, strict=True)
        ]

    tables, shares = {}, np.zeros(len(terms))
    for name, weight, exponent in (("top_down", top_down, p), ("bottom_up", bottom_up, 2 - p)):
        part = activation * weight
        order = _falling(part, found)
        tables[name] = rows(order, activation=activation, weight=weight, contribution=part)
        # A term's share of E: its share of each pathway, weighed by that pathway's exponent.
        shares[found] += exponent / 2 * part[found] / part.sum()

    # By top-down weight alone, every class would miss "the" most. So weigh each term by how much
    # more of it goes to this class than goes there of all terms.
    lift = bottom_up * network.class_totals.sum() / network.flat.class_totals[target]
    telling = top_down * np.log(lift) * (1 if term_weights is None else term_weights[terms])
    missing = _falling(telling, ~found & (telling > 0))[:MOST_MISSING]
    tables["missing"] = rows(missing, top_down=top_down, bottom_up=bottom_up)
    return tables, {
        row["term"]: row["share"] for row in rows(_falling(shares, found), share=shares)
    }


def _falling(values: Array, chosen: Array) -> Array:
    """The chosen places, largest value first."""
    places = np.flatnonzero(chosen)
    order: Array = places[np.argsort(-values[places], kind="stable")]
    return order


def similar_documents(corpus: Corpus, block: Block, target: int) -> Rows:
    """The class's training documents that are most like one document, by tf-idf cosine."""
    found = corpus.store.select(
        "SELECT document_id FROM stored_documents WHERE $target IN classes ORDER BY document_id",
        target=target,
    )
    if not len(found):
        return []
    numbers = arrays.flat(found["document_id"], np.int32)
    members = corpus.take(numbers)
    frequencies = np.pad(corpus.term_documents, (0, len(block.unknown[0]) - 1))

    def weigh(documents: Block) -> Array:
        rarity = np.log1p(corpus.n_documents / (1.0 + frequencies[documents.terms]))
        weights, owners = np.log1p(documents.counts) * rarity, arrays.rows_of(documents.offsets)
        unit: Array = weights / np.sqrt(np.bincount(owners, weights**2))[owners]
        return unit

    asked = np.zeros(len(frequencies))
    asked[block.terms] = weigh(block)
    products = weigh(members) * asked[members.terms]
    cosines = np.bincount(arrays.rows_of(members.offsets), products, len(members))
    return [
        {"id": corpus.ids[int(numbers[at])].as_py(), "similarity": float(cosines[at])}
        for at in _falling(cosines, cosines > 0)[:MOST_SIMILAR]
    ]
