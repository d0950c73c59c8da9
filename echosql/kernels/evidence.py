"""Gathers what speaks for each candidate. ``out`` is (documents, kinds of evidence, candidates)."""

import numpy as np

from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_kernel
from echosql.types import Array


@bare_kernel
def neighbourhood(
    candidates: Array,
    neighbours: Array,
    similarities: Array,
    labelled: tuple[Array, Array],
    slots: Array,
    out: Array,
    first: int,
) -> None:
    """For each candidate: its nearest member's similarity, and four kinds of vote."""
    offsets, classes = labelled
    for document in range(len(candidates)):
        for j in range(candidates.shape[1]):
            slots[candidates[document, j]] = j
        top = np.float32(1e-9)
        for rank in range(neighbours.shape[1]):
            top = max(top, similarities[document, rank])
        for rank in range(neighbours.shape[1]):
            row, similarity = neighbours[document, rank], similarities[document, rank]
            if row < 0:
                continue
            vote = (similarity / top) * (similarity / top)
            for at in range(offsets[row], offsets[row + 1]):
                j = slots[classes[at]]
                if j >= 0:
                    out[document, first, j] = max(out[document, first, j], similarity)
                    out[document, first + 1, j] += vote
                    out[document, first + 2, j] += 1
                    out[document, first + 3, j] += 4 * vote * vote * vote
                    out[document, first + 4, j] += 4 * vote / (offsets[row + 1] - offsets[row])
        for j in range(candidates.shape[1]):
            slots[candidates[document, j]] = -1


@bare_kernel
def match_names(
    candidates: Array,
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
    offsets, terms, counts, heads = block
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
                    for row in range(facts.shape[1]):
                        out[document, first_row + 10 + row, j] = facts[name, row]
        for i in range(first, last):
            pieces = known if terms[i] < len(known) else unknown
            row = terms[i] if terms[i] < len(known) else terms[i] - len(known)
            for kind in range(kinds):
                positions[pieces[row, kind, 0]] = 0


@bare_kernel
def pool(
    candidates: Array, beliefs: Array, kin: Array, sums: Array, out: Array, first: int
) -> None:
    """The roots of each candidate's belief, and of the beliefs in each kind of its relatives.

    A class gives its belief to the node ``kin[class, kind, 0]``, and takes from ``[..., 1]``.
    """
    width = candidates.shape[1]
    for document in range(len(candidates)):
        classes, own = candidates[document], beliefs[document]
        for j in range(width):
            out[document, first, j] = np.sqrt(own[j])
        for kind in range(kin.shape[1]):
            for j in range(width):
                sums[kin[classes[j], kind, 0]] += own[j]
            sums[-1] = 0
            for j in range(width):
                gives, takes = kin[classes[j], kind, 0], kin[classes[j], kind, 1]
                others = sums[takes] - own[j] * np.float32(gives == takes)
                out[document, first + 1 + kind, j] = np.sqrt(max(others, np.float32(0)))
            for j in range(width):
                sums[kin[classes[j], kind, 0]] = 0
