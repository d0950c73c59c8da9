"""Finds a knowledge base's phrases among tokens, and chooses one entity for each."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel, kernel
from echosql.types import Array

CLUSTER_ROUNDS = 5
LINK_GAIN = 30.0
"""How much likelier a sense becomes with each link to another phrase's candidate."""
TENTATIVE = 0.01
"""The prior of a tentative sense, once it has a link."""


@kernel
def capitalised(
    data: Array, starts: Array, ends: Array, words: Array, offsets: Array, letters: Array
) -> Array:
    """Whether each token differs from its word's lower-case spelling."""
    result = np.zeros(len(words), np.bool_)
    for token in range(len(words)):
        start, spelling = np.uint64(starts[token]), np.uint64(offsets[words[token]])
        size = min(np.uint64(ends[token]) - start, np.uint64(offsets[words[token] + 1]) - spelling)
        differs = False
        for at in range(size):
            differs |= data[start + at] != letters[spelling + at]
        result[token] = differs
    return result


@bare_kernel
def keep_longest(
    sequences: Array,
    starts: Array,
    sizes: Array,
    phrases: Array,
    capitals: Array,
    may_end: Array,
    found: Array,
    lengths: Array,
) -> None:
    """Put in ``found`` and ``lengths`` each match that is the longest yet from its token.

    ``phrases[sequence]`` is its phrase, or -1, without a capital and with one. ``capitals`` and
    ``may_end`` say of each token whether it has a capital, and whether a match may end with it.
    """
    for match in range(len(starts)):
        start = starts[match]
        phrase = phrases[sequences[match], 1 if capitals[start] else 0]
        if phrase >= 0 and sizes[match] > lengths[start] and may_end[start + sizes[match] - 1]:
            found[start], lengths[start] = phrase, sizes[match]


@kernel
def leftmost(found: Array, lengths: Array) -> Array:
    """The tokens whose match overlaps none that starts before it."""
    starts, n, token = np.empty(len(found), np.int64), 0, 0
    while token < len(found):
        if found[token] >= 0:
            starts[n] = token
            n += 1
        token += max(lengths[token], 1)
    return starts[:n]


@kernel
def weigh_by_links(
    offsets: Array,
    phrases: Array,
    starts: Array,
    senses: tuple[Array, Array, Array],
    links: tuple[Array, Array],
) -> Array:
    """Each sense's prior, raised for its links to the candidates of the document's other phrases.

    ``offsets`` and ``phrases`` list each document's distinct phrases, and the result has entry i's
    senses from ``starts[i]``. A sense of prior 0 is tentative: it stays at 0 unless it is, or is
    linked to, a candidate that is not tentative.
    """
    sense_offsets, entities, priors = senses
    link_offsets, others = links
    chances = np.zeros(starts[-1])
    # The entry that an entity is a candidate of: -1 for none, and -2 for several.
    sure, any_kind = (
        np.full(len(link_offsets), -1, np.int32),
        np.full(len(link_offsets), -1, np.int32),
    )
    support = np.zeros(len(link_offsets), np.int32)
    for document in range(len(offsets) - 1):
        first, last = offsets[document], offsets[document + 1]
        for entry in range(first, last):
            for at in range(sense_offsets[phrases[entry]], sense_offsets[phrases[entry] + 1]):
                entity = entities[at]
                any_kind[entity] = entry if any_kind[entity] == -1 else -2
                if priors[at] > 0:
                    sure[entity] = entry if sure[entity] == -1 else -2
        for entry in range(first, last):
            for at in range(sense_offsets[phrases[entry]], sense_offsets[phrases[entry] + 1]):
                entity = entities[at]
                for link in range(link_offsets[entity], link_offsets[entity + 1]):
                    other = others[link]
                    if any_kind[other] != -1 and any_kind[other] != entry and other != entity:
                        support[entity] += sure[other] != -1
                        support[other] += priors[at] > 0
        for entry in range(first, last):
            shift = starts[entry] - sense_offsets[phrases[entry]]
            for at in range(sense_offsets[phrases[entry]], sense_offsets[phrases[entry] + 1]):
                entity = entities[at]
                n_links = support[entity] + (sure[entity] != -1 and sure[entity] != entry)
                prior = priors[at] if priors[at] > 0 else TENTATIVE * (n_links > 0)
                chances[shift + at] = prior * (1 + LINK_GAIN * n_links)
        for entry in range(first, last):
            for at in range(sense_offsets[phrases[entry]], sense_offsets[phrases[entry] + 1]):
                sure[entities[at]], any_kind[entities[at]], support[entities[at]] = -1, -1, 0
    return chances


@bare_helper(inline="always")
def _dot(phrase: int, vectors: tuple[Array, Array, Array], centre: Array) -> float:
    offsets, types, values = vectors
    total = 0.0
    for at in range(offsets[phrase], offsets[phrase + 1]):
        total += values[at] * centre[types[at]]
    return total


@bare_helper(inline="always")
def _add(phrase: int, vectors: tuple[Array, Array, Array], weight: float, dense: Array) -> None:
    offsets, types, values = vectors
    for at in range(offsets[phrase], offsets[phrase + 1]):
        dense[types[at]] += weight * values[at]


@bare_helper(inline="always")
def _clear(phrase: int, vectors: tuple[Array, Array, Array], dense: Array) -> None:
    offsets, types, _ = vectors
    for at in range(offsets[phrase], offsets[phrase + 1]):
        dense[types[at]] = 0


@bare_helper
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
        if size < 8:  # One group.
            continue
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


@bare_kernel
def choose(
    group_offsets: Array,
    phrases: Array,
    votes: Array,
    vectors: tuple[Array, Array, Array],
    shared: Array,
    senses: tuple[Array, Array, Array, Array],
    concepts: tuple[Array, Array, Array],
    context: Array,
    chosen: Array,
) -> None:
    """Put in ``chosen`` each phrase's sense e of greatest chance · (τ_e · context + 1e-9), or -1.

    The context is ``shared`` plus the ``vectors`` of the phrases in its group, times their votes.
    ``senses`` has each phrase's entities, as offsets and numbers, and then each entry's start in
    the chances that ``weigh_by_links`` gave, and those chances. ``context`` is zeros to work in.
    """
    offsets, entities, starts, chances = senses
    for group in range(len(group_offsets) - 1):
        start, stop = group_offsets[group], group_offsets[group + 1]
        for entry in range(start, stop):
            _add(phrases[entry], vectors, votes[entry], context)
        for entry in range(start, stop):
            best, chosen[entry], shift = 0.0, -1, starts[entry] - offsets[phrases[entry]]
            for at in range(offsets[phrases[entry]], offsets[phrases[entry] + 1]):
                entity = entities[at]
                fit = _dot(entity, concepts, context) + _dot(entity, concepts, shared)
                if chances[shift + at] * (fit + 1e-9) > best:
                    best, chosen[entry] = chances[shift + at] * (fit + 1e-9), entity
        for entry in range(start, stop):
            _clear(phrases[entry], vectors, context)
