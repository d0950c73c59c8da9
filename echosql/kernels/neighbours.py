"""Finds the rows of an inverted index that are most like a vector, and counts their votes."""

import numpy as np

from echosql.kernels.selection import keep_best
from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

Lists = tuple[Array, Array]
Vectors = tuple[Array, Array, Array]

CHUNK = 128
FILTER = 1 << 14


@bare_helper
def _without(items: Array, keys: Array, n: int, groups: Array, own: int) -> int:
    """Remove the items of one group."""
    kept = 0
    for i in range(n if own >= 0 else 0):
        items[kept], keys[kept] = items[i], keys[i]
        kept += groups[items[kept]] != own
    return kept if own >= 0 else n


@bare_kernel
def nearest(
    index: Lists,
    vectors: Vectors,
    groups: Array,
    own_groups: Array,
    budget: int,
    scratch: tuple[Array, Array, Array, Array, Array],
    rows: Array,
) -> None:
    """Write each vector's best rows, in no order, but none of its own group.

    Only ``budget`` postings are walked: those of the features that weigh most for their number.
    """
    spans, postings = index
    offsets, features, weights = vectors
    sums, walked, bins, items, keys = scratch
    k = rows.shape[1]
    for document in range(len(rows)):
        first, last = offsets[document], offsets[document + 1]
        for i in range(first, last):
            prefetch(spans, features[i])
        for i in range(len(bins)):
            bins[i] = 0
        for i in range(first, last):
            size = spans[features[i] + 1] - spans[features[i]]
            if 0 < size <= budget:
                bins[(np.float32(weights[i] / np.float32(size)).view(np.int32) >> 22) & 255] += size
        cut, spare = len(bins), budget
        while cut > 0 and bins[cut - 1] <= spare:
            cut -= 1
            spare -= bins[cut]
        n_walked = 0
        for i in range(first, last):
            start, size = spans[features[i]], spans[features[i] + 1] - spans[features[i]]
            if 0 < size <= budget:
                level = (np.float32(weights[i] / np.float32(size)).view(np.int32) >> 22) & 255
                if level >= cut or (level == cut - 1 and size <= spare):
                    spare -= size * (level < cut)
                    walked[n_walked] = i
                    n_walked += 1
                    for line in range(0, min(2 * size + 8, 64), 16):
                        prefetch(postings, 2 * start + line)
        for j in range(n_walked):
            feature, weight = features[walked[j]], weights[walked[j]]
            for at in range(np.uint64(spans[feature]), np.uint64(spans[feature + 1])):
                product = weight * np.int32(postings[at, 1]).view(np.float32)
                sums[np.uint32(postings[at, 0])] += product

        own = own_groups[document] if len(own_groups) else -1
        n, least = np.uint64(0), np.int32(0)
        for j in range(n_walked):
            feature = features[walked[j]]
            for start in range(spans[feature], spans[feature + 1], CHUNK):
                for at in range(
                    np.uint64(start), np.uint64(min(start + CHUNK, spans[feature + 1]))
                ):
                    row = np.uint32(postings[at, 0])
                    key = np.float32(sums[row]).view(np.int32)
                    sums[row] = 0
                    if key > least:
                        items[n], keys[n] = row, key
                        n += np.uint64(1)
                if n > 2 * CHUNK + k:
                    others = _without(items, keys, np.int64(n), groups, own)
                    held, bound = keep_best(items, keys, others, k)
                    n, least = np.uint64(held), max(least, bound)
        held, _ = keep_best(items, keys, _without(items, keys, np.int64(n), groups, own), k)
        for j in range(k):
            rows[document, j] = items[j] if j < held else -1


@bare_kernel(fastmath={"reassoc", "contract"})
def rescore(
    stored: Vectors,
    vectors: Vectors,
    scratch: Lists,
    rows: Array,
    similarities: Array,
    covers: Array,
) -> None:
    """Write whole dot products, and how much of each row's squared length the vector shares.

    A small filter keeps nearly all look-ups out of the large array of weights. Both are all zeros,
    and are left so.
    """
    offsets, features, weights = vectors
    spans, stored_features, stored_weights = stored
    dense, present = scratch
    for document in range(len(rows)):
        for j in range(rows.shape[1]):
            prefetch(spans, rows[document, j])
        for i in range(offsets[document], offsets[document + 1]):
            dense[features[i] + 1] += weights[i]
            present[features[i] & (FILTER - 1)] = -1
        for j in range(rows.shape[1]):
            row = max(rows[document, j], 0)
            for at in range(spans[row], min(spans[row + 1] + 15, spans[row] + 128), 16):
                prefetch(stored_features, at)
                prefetch(stored_weights, at)
        for j in range(rows.shape[1]):
            row, total, covered = rows[document, j], np.float32(0), np.float32(0)
            if row >= 0:
                for at in range(np.uint64(spans[row]), np.uint64(spans[row + 1])):
                    feature = stored_features[at]
                    place = np.uint32((feature + 1) & present[np.uint32(feature & (FILTER - 1))])
                    weight = stored_weights[at]
                    total += dense[place] * weight
                    covered += np.float32(dense[place] > 0) * weight * weight
            similarities[document, j], covers[document, j] = total, covered
        for i in range(offsets[document], offsets[document + 1]):
            dense[features[i] + 1], present[features[i] & (FILTER - 1)] = 0, 0


@bare_kernel
def vote(
    neighbours: Array,
    similarities: Array,
    labelled: Lists,
    scratch: tuple[Array, Array, Array],
    out: Array,
) -> None:
    """The classes with most votes from each document's neighbours, in no order."""
    offsets, classes = labelled
    sums, items, keys = scratch
    for document in range(len(neighbours)):
        rows, n = neighbours[document], 0
        for j in range(len(rows)):
            prefetch(offsets, rows[j])
        for j in range(len(rows)):
            prefetch(classes, offsets[rows[j]])
        for j in range(len(rows)):
            votes = similarities[document, j] * similarities[document, j]
            for at in range(offsets[rows[j]], offsets[rows[j] + 1] if votes > 0 else 0):
                items[n] = classes[at]
                n += sums[classes[at]] == 0
                sums[classes[at]] += votes
        for j in range(n):
            keys[j], sums[items[j]] = np.float32(sums[items[j]]).view(np.int32), 0
        held, _ = keep_best(items, keys, n, out.shape[1])
        for j in range(out.shape[1]):
            out[document, j] = items[j] if j < held else -1
