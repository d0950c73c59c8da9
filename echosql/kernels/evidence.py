"""Gathers what speaks for each candidate. ``out`` is (documents, kinds of evidence, candidates)."""

from typing import Any

import numpy as np

from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

VOTES = 9


@bare_kernel
def neighbourhood(
    candidates: Array,
    found: tuple[Array, Array, Array],
    labelled: tuple[Array, Array],
    slots: Array,
    sums: Array,
    out: Array,
    first: int,
) -> None:
    """For each candidate, what its members among the neighbours say, in ``VOTES`` ways.

    ``slots`` is all zeros, and is left so. Row 0 of ``sums`` is unused.
    """
    neighbours, similarities, covers = found
    offsets, classes = labelled
    one, tiny = np.float32(1), np.float32(1e-9)
    for document in range(len(candidates)):
        top, width = _highest(similarities[document], 1e-9), candidates.shape[1]
        for j in range(width):
            slots[candidates[document, j]] = j + 1
        for i in range((width + 1) * VOTES):
            sums[i] = 0
        total = tiny
        for rank in range(neighbours.shape[1]):
            row, similarity = neighbours[document, rank], similarities[document, rank]
            start, stop = offsets[row], offsets[row + 1]
            vote, cover = (similarity / top) * (similarity / top), covers[document, rank]
            # About how much of this document the neighbour meets.
            met = similarity * similarity / (cover + tiny)
            shared, total = vote / np.float32(abs(stop - start) + tiny), total + vote
            for at in range(start, stop if row >= 0 else start):
                i = slots[np.uint32(classes[np.uint64(at)])] * VOTES
                if not i:
                    continue
                sums[i] = max(sums[i], similarity)
                sums[i + 1] += vote
                sums[i + 2] = max(sums[i + 2], cover)
                sums[i + 3] += one
                sums[i + 4] += vote * vote * vote
                sums[i + 5] += shared
                sums[i + 6] += cover * cover * cover
                sums[i + 7] += met * met * met
        for j in range(width):
            slots[candidates[document, j]] = 0
            i = (j + 1) * VOTES
            sums[i + 8] = sums[i + 1] / total
            for kind in range(VOTES):
                out[document, first + kind, j] = sums[i + kind]


@bare_kernel
def match_names(
    shortlist: tuple[Array, Array],
    block: tuple[Array, Array, Array, Array],
    known: Array,
    unknown: Array,
    names: tuple[Array, Array, Array, Array, Array],
    positions: Array,
    out: Array,
    first_row: int,
) -> None:
    """For each candidate, how its best-matching name appears in the document.

    ``positions`` is all zeros, and is left so. It has a last entry, for the feature -1.
    """
    (offsets, terms, counts, heads), (candidates, sizes) = block, shortlist
    class_offsets, name_offsets, features, shares, facts = names
    kinds = known.shape[1]
    for document in range(len(candidates)):
        first, last = offsets[document], offsets[document + 1]
        for i in range(last - 1, first - 1, -1):
            pieces = known if terms[i] < len(known) else unknown
            row = terms[i] if terms[i] < len(known) else terms[i] - len(known)
            for kind in range(kinds):
                positions[pieces[row, kind, 0]] = i - first + 1
        positions[-1] = 0
        for j in range(candidates.shape[1]):
            prefetch(name_offsets, class_offsets[candidates[document, j]])
            prefetch(facts, class_offsets[candidates[document, j]] * facts.shape[1])
        for j in range(candidates.shape[1]):
            word = name_offsets[class_offsets[candidates[document, j]]]
            prefetch(features, word * kinds)
            prefetch(shares, word)
        for j in range(candidates.shape[1]):
            name = class_offsets[candidates[document, j]]
            stop = name_offsets[min(name + 1, len(facts))]
            for word in range(name_offsets[name], stop):
                for kind in range(kinds):
                    prefetch(positions, features[word, kind])
        for j in range(candidates.shape[1]):
            target, best = candidates[document, j], -1.0
            if target < 0:
                continue
            for name in range(class_offsets[target], class_offsets[target + 1]):
                loose = exact = stem = tail = head = often = early = adjacent = late = 0.0
                previous = -9
                for word in range(name_offsets[name], name_offsets[name + 1]):
                    share = shares[word]
                    whole = positions[features[word, 0]]
                    start = positions[features[word, 1]]
                    end = positions[features[word, kinds - 1]]
                    at = whole or start or end
                    if at:
                        strength = share * (1.0 if whole else 0.8 if start == end else 0.5)
                        loose += strength
                        exact += share * (whole > 0)
                        stem += share * (whole > 0 or start > 0)
                        tail += share * (whole > 0 or end > 0)
                        head += strength * (at <= heads[document] or 0 < start <= heads[document])
                        often += strength * np.log(1 + counts[first + at - 1])
                        early += strength / np.sqrt(at)
                        late += strength * at / (last - first)
                        adjacent += share * (at == previous + 1)
                    previous = at
                if loose + 0.01 * early > best:
                    best = loose + 0.01 * early
                    found = (early, loose, exact, stem, tail, head, often, late, adjacent)
                    for row in range(9):
                        out[document, first_row + row, j] = found[row]
                    out[document, first_row + 9, j] = exact > 0.999
                    out[document, first_row + 14, j] = loose * (sizes[document, j] == 0)
                    for row in range(facts.shape[1]):
                        out[document, first_row + 10 + row, j] = facts[name, row]
        for i in range(first, last):
            pieces = known if terms[i] < len(known) else unknown
            row = terms[i] if terms[i] < len(known) else terms[i] - len(known)
            for kind in range(kinds):
                positions[pieces[row, kind, 0]] = 0


@bare_helper(fastmath=True)
def _highest(values: Array, least: float) -> Any:
    highest = np.float32(least)
    for j in range(len(values)):
        highest = values[j] if values[j] > highest else highest
    return highest
