"""Finds a knowledge base's phrases among tokens, and chooses one entity for each."""

import numpy as np

from echosql.runtime.jit import helper, kernel
from echosql.types import Array

CLUSTER_ROUNDS = 5


@kernel
def capitalised(
    data: Array, starts: Array, ends: Array, words: Array, offsets: Array, letters: Array
) -> Array:
    """Whether each token differs from its word's lower-case spelling."""
    result = np.zeros(len(words), np.bool_)
    for token in range(len(words)):
        start, spelling = np.int64(starts[token]), offsets[words[token]]
        for at in range(min(ends[token] - start, offsets[words[token] + 1] - spelling)):
            if data[start + at] != letters[spelling + at]:
                result[token] = True
    return result


@kernel
def drop_overlaps(phrases: Array, lengths: Array) -> None:
    """Given the longest phrase from each token, keep the leftmost of those that overlap."""
    free = 0
    for token in range(len(phrases)):
        if token < free:
            phrases[token] = -1
        elif phrases[token] >= 0:
            free = token + lengths[token]


@helper
def _dot(phrase: int, vectors: tuple[Array, Array, Array], centre: Array) -> float:
    offsets, types, values = vectors
    total = 0.0
    for at in range(offsets[phrase], offsets[phrase + 1]):
        total += values[at] * centre[types[at]]
    return total


@helper
def _add(phrase: int, vectors: tuple[Array, Array, Array], weight: float, dense: Array) -> None:
    offsets, types, values = vectors
    for at in range(offsets[phrase], offsets[phrase + 1]):
        dense[types[at]] += weight * values[at]


@helper
def _clear(phrase: int, vectors: tuple[Array, Array, Array], dense: Array) -> None:
    offsets, types, _ = vectors
    for at in range(offsets[phrase], offsets[phrase + 1]):
        dense[types[at]] = 0


@helper
def _attract(
    group: int,
    members: Array,
    phrases: Array,
    vectors: tuple[Array, Array, Array],
    centre: Array,
    nearest: Array,
    closeness: Array,
) -> None:
    """Move to a group each phrase that is nearer to its centre than to any earlier one."""
    for entry in range(len(phrases)):
        if members[entry] == group:
            _add(phrases[entry], vectors, 1.0, centre)
    square = 0.0
    for entry in range(len(phrases)):
        if members[entry] == group:
            square += _dot(phrases[entry], vectors, centre)
    if square > 0:
        for entry in range(len(phrases)):
            cosine = _dot(phrases[entry], vectors, centre) / np.sqrt(square)
            if cosine > closeness[entry]:
                nearest[entry], closeness[entry] = group, cosine
    for entry in range(len(phrases)):
        if members[entry] == group:
            _clear(phrases[entry], vectors, centre)


@kernel
def cluster(
    offsets: Array, phrases: Array, counts: Array, vectors: tuple[Array, Array, Array], n_types: int
) -> Array:
    """Group each document's q phrases by cosine k-means on unit ``vectors``, with k = ⌊√(q/2)⌋.

    The first centre is the most frequent phrase, and each next one is the farthest from them all.
    """
    groups, centre = np.zeros(len(phrases), np.int32), np.zeros(n_types)
    for document in range(len(offsets) - 1):
        start, size = offsets[document], offsets[document + 1] - offsets[document]
        own, nearest = phrases[start : start + size], groups[start : start + size]
        members, closeness = np.zeros(size, np.int32), np.zeros(size)
        for step in range(CLUSTER_ROUNDS + 1):
            moved = False
            for entry in range(size):
                moved |= members[entry] != nearest[entry]
                members[entry], closeness[entry] = nearest[entry] if step else -1, -1.0
            if step and not moved:
                break
            for group in range(int(np.sqrt(size / 2))):
                if step == 0:
                    seed = 0
                    for entry in range(size):
                        if group == 0 and counts[start + entry] > counts[start + seed]:
                            seed = entry
                        if closeness[entry] < closeness[seed]:
                            seed = entry
                    members[seed] = group
                _attract(group, members, own, vectors, centre, nearest, closeness)
    return groups


@kernel
def choose(
    group_offsets: Array,
    phrases: Array,
    votes: Array,
    vectors: tuple[Array, Array, Array],
    shared: Array,
    senses: tuple[Array, Array, Array],
    concepts: tuple[Array, Array, Array],
) -> Array:
    """For each phrase, the sense e with the greatest prior · (τ_e · context + 1e-9).

    The context is ``shared`` plus the ``vectors`` of the phrases in its group, times their votes.
    """
    offsets, entities, priors = senses
    chosen, context = np.zeros(len(phrases), np.int32), np.zeros(len(shared))
    for group in range(len(group_offsets) - 1):
        start, stop = group_offsets[group], group_offsets[group + 1]
        for entry in range(start, stop):
            _add(phrases[entry], vectors, votes[entry], context)
        for entry in range(start, stop):
            best = -1.0
            for at in range(offsets[phrases[entry]], offsets[phrases[entry] + 1]):
                entity = entities[at]
                fit = _dot(entity, concepts, context) + _dot(entity, concepts, shared)
                if priors[at] * (fit + 1e-9) > best:
                    best, chosen[entry] = priors[at] * (fit + 1e-9), entity
        for entry in range(start, stop):
            _clear(phrases[entry], vectors, context)
    return chosen
