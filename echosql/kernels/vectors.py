"""Turns documents into unit vectors over words, word pieces and word pairs."""

import numpy as np

from echosql.kernels.selection import keep_best
from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_kernel
from echosql.types import Array

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@bare_kernel
def weigh(
    block: tuple[Array, Array, Array, Array],
    known: Array,
    unknown: Array,
    form: tuple[Array, int, int, bool],
    place: Array,
    out: tuple[Array, Array, Array],
) -> int:
    """Write each document's features and weights, and return how many there are.

    ``known`` and ``unknown`` hold a feature and the bits of its rarity for each word and kind of
    piece. A feature of -1 is new to the model, and adds to the vector's length only. The first
    ``n_pairs`` adjacent terms are hashed into the lowest features; with none, order is ignored.
    A document keeps its ``most`` heaviest features. ``form`` is as ``Space.vectors`` makes it, and
    ``place`` is a scratch hash table.
    """
    offsets, terms, counts, heads = block
    out_offsets, features, weights = out
    shaping, buckets, most, by_lemma = form
    n_pairs, pair_weight, head_weight, early_weight = shaping[0], shaping[1], shaping[2], shaping[3]
    slight, most_slight = shaping[4], shaping[5]
    bits = weights.view(np.int32)
    n_known, kinds, n = len(known), known.shape[1], 0
    for document in range(len(heads)):
        first, start, square = n, offsets[document], np.float32(0)
        size, mask = offsets[document + 1] - start, np.uint64(15)
        while mask < 2 * kinds * size:
            mask += mask + np.uint64(1)
        for free in range(mask + np.uint64(1)):
            place[free] = -1
        previous, previous_weight = -1, np.float32(0)
        for position in range(size):
            term, count = terms[start + position], counts[start + position]
            prefetch(known, 2 * kinds * terms[min(start + position + 12, len(terms) - 1)])
            strength = count if count <= 1 else np.float32(1) + np.log(count)
            boost = head_weight if position < heads[document] else 1.0
            early = early_weight / (1 + 0.25 * position) if n_pairs else 0.0
            strength *= np.float32(boost + early)
            pieces = known if term < n_known else unknown
            row = np.uint32(term if term < n_known else term - n_known)
            for kind in range(np.uint32(kinds)):
                feature = pieces[row, kind, 0]
                weight = strength * np.int32(pieces[row, kind, 1]).view(np.float32)
                if feature < 0:
                    square += weight * weight
                    continue
                slot = np.uint64(feature) & mask
                while place[slot] >= 0 and features[np.uint32(place[slot])] != feature:
                    slot = (slot + np.uint64(1)) & mask
                if place[slot] >= 0:
                    at = np.uint32(place[slot])
                    weights[at] = max(weights[at], weight) + 0.5 * min(weights[at], weight)
                else:
                    place[slot], features[n], weights[n] = n, feature, weight
                    n += 1
            weight = strength * np.int32(pieces[row, 0, 1]).view(np.float32)
            term = pieces[row, 0, 0] if by_lemma else term if term < n_known else -1
            if position <= n_pairs and previous >= 0 and term >= 0:
                key = (np.uint64(previous) << np.uint64(32) | np.uint64(term)) * MULTIPLIER
                key = (key ^ (key >> np.uint64(31))) * MULTIPLIER
                features[n] = np.int64(key >> np.uint64(32)) & (buckets - 1)
                weights[n] = pair_weight * (weight + previous_weight)
                n += 1
            previous, previous_weight = term, weight
        for i in range(np.uint64(first), np.uint64(n)):
            square += weights[i] * weights[i]
        scale = np.float32(1) / np.sqrt(max(square, np.float32(1e-30)))  # Squares may underflow.
        least = np.float32(min(most_slight, slight / np.sqrt(n - first + 1)))
        kept = np.uint64(first)
        for i in range(np.uint64(first), np.uint64(n)):
            weight = weights[i] * scale
            features[kept], weights[kept] = features[i], weight
            kept += np.uint64(weight > least)
        n = first + keep_best(features[first:], bits[first:], np.int64(kept) - first, most)[0]
        out_offsets[document + 1] = n
    return n
