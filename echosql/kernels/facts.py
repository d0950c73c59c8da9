"""The inner loops of reading facts: listing cues, weighing relations, and joining entities."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array


@bare_kernel
def append_cues(
    place: np.uint64,
    names: Array,
    starts: Array,
    stops: Array,
    worth: Array,
    ends: Array,
    keys: Array,
    values: Array,
) -> None:
    """Give example i the cues ``place + names[starts[i]:stops[i]]``, each of value ``worth[i]``.

    They go into ``keys`` and ``values`` from ``ends[i]``, which moves on past them.
    """
    for example in range(len(starts)):
        end = np.uint64(ends[example])
        for at in range(starts[example], stops[example]):
            keys[end], values[end] = place + names[np.uint64(at)], worth[example]
            end += np.uint64(1)
        ends[example] = end


@bare_kernel
def add_weights(
    offsets: Array, cues: Array, values: Array, weights: tuple[Array, Array, Array], logits: Array
) -> None:
    """Add to each example's k ``logits`` the ``weights`` of its cues, but for any -1.

    ``weights`` is a sparse cues × k matrix: unsigned offsets and columns, and values.
    """
    starts, columns, amounts = weights
    for example in range(len(offsets) - 1):
        sums = logits[example]
        for at in range(offsets[example], offsets[example + 1]):
            if cues[at] >= 0:
                value = values[at]
                for entry in range(starts[cues[at]], starts[cues[at] + 1]):
                    sums[columns[entry]] += value * amounts[entry]


@bare_helper
def _root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@bare_kernel
def join(ones: Array, others: Array, parents: Array, joined: Array) -> None:
    """Join pairs of nodes in turn, in the disjoint sets ``parents``, and mark in ``joined`` each
    pair that was apart until then. Every node's parent ends as the root of its set."""
    for pair in range(len(ones)):
        one, other = _root(parents, ones[pair]), _root(parents, others[pair])
        joined[pair] = one != other
        parents[max(one, other)] = min(one, other)
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@bare_helper(inline="always")
def _may_have(entity: int, role: int, allowed: tuple[Array, Array, Array]) -> bool:
    offsets, domains, roles = allowed
    found = False
    for at in range(offsets[entity], offsets[entity + 1]):
        found |= roles[domains[at], role]
    return found


@bare_kernel
def choose_roles(
    logits: Array,
    roles: Array,
    ends: tuple[Array, Array],
    allowed: tuple[Array, Array, Array],
    chosen: Array,
) -> None:
    """Put in ``chosen`` each pair's role of greatest logit that its entities' domains allow, or -1,
    and take that logit from all of the pair's.

    ``logits`` is 2 ways × pairs × k, and ``roles`` is 2 ways × k. ``allowed`` has each entity's
    domains, as offsets and numbers, and domains × roles.
    """
    for pair in range(len(chosen)):
        best, chosen[pair] = np.float32(-1e3), -1
        for way in range(2):
            row = logits[way, pair]
            for column in range(len(row)):
                if (
                    row[column] > best
                    and _may_have(ends[0][pair], roles[way, column], allowed)
                    and _may_have(ends[1][pair], roles[1 - way, column], allowed)
                ):
                    best, chosen[pair] = row[column], roles[way, column]
        for way in range(2):
            row = logits[way, pair]
            for column in range(len(row)):
                row[column] = min(row[column] - best, np.float32(50))
