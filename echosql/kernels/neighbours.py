"""Finds the rows of an inverted index that are most like a vector."""

import numpy as np

from echosql.runtime.jit import bare_kernel
from echosql.types import Array


@bare_kernel
def nearest(
    index: tuple[Array, Array],
    vectors: tuple[Array, Array, Array],
    groups: Array,
    own_groups: Array,
    budget: int,
    scratch: tuple[Array, Array, Array],
    rows: Array,
    similarities: Array,
) -> None:
    """Write each vector's best rows, but none of its own group, and their dot products.

    Only ``budget`` postings are walked: those of the features that weigh most for their length.
    """
    spans, postings = index
    offsets, features, weights = vectors
    sums, touched, bins = scratch
    k = rows.shape[1]
    for document in range(len(offsets) - 1):
        first, last = offsets[document], offsets[document + 1]
        # The high bits of a positive float order it, so a histogram of them finds the cut.
        for b in range(len(bins)):
            bins[b] = 0
        for i in range(first, last):
            size = spans[features[i] + 1] - spans[features[i]]
            if 0 < size <= budget:
                bins[(np.float32(weights[i] / np.float32(size)).view(np.int32) >> 21) & 511] += size
        cut, work = len(bins), 0
        while cut > 0 and work + bins[cut - 1] <= budget:
            cut -= 1
            work += bins[cut]
        n, spare = np.uint64(0), budget - work
        for i in range(first, last):
            start, stop, weight = spans[features[i]], spans[features[i] + 1], weights[i]
            if not 0 < stop - start <= budget:
                continue
            level = (np.float32(weight / np.float32(stop - start)).view(np.int32) >> 21) & 511
            if level < cut:
                if level < cut - 1 or stop - start > spare:
                    continue
                spare -= stop - start
            for at in range(np.uint64(start), np.uint64(stop)):
                row = np.uint32(postings[at, 0])
                before = sums[row]
                touched[n, 0] = row
                n += np.uint64(before == 0)
                sums[row] = before + weight * np.int32(postings[at, 1]).view(np.float32)
        for b in range(len(bins)):
            bins[b] = 0
        for j in range(n):
            row = np.uint32(touched[j, 0])
            similarity = np.float32(sums[row])
            sums[row], touched[j, 1] = 0, similarity.view(np.int32)
            bins[np.uint32(min(max((touched[j, 1] >> 19) - 1536, 0), 511))] += 1
        own = own_groups[document] if len(own_groups) else -1
        cut, above = len(bins), 0
        while cut > 0 and above <= k:
            cut -= 1
            above += bins[cut]
        high, least, held = 2**31, (cut + 1536) << 19 if cut else 1, 0
        while True:
            for j in range(n):
                if least <= touched[j, 1] < high:
                    row, similarity = touched[j, 0], np.int32(touched[j, 1]).view(np.float32)
                    if held == k and similarity <= similarities[document, k - 1]:
                        continue
                    if own >= 0 and groups[row] == own:
                        continue
                    at = min(held, k - 1)
                    while at > 0 and similarities[document, at - 1] < similarity:
                        rows[document, at] = rows[document, at - 1]
                        similarities[document, at] = similarities[document, at - 1]
                        at -= 1
                    rows[document, at], similarities[document, at] = row, similarity
                    held = min(held + 1, k)
            if held == k or least == 1:
                break
            high, least = least, 1  # The document's own copies took places above the cut.


@bare_kernel
def rescore(
    stored: tuple[Array, Array, Array],
    vectors: tuple[Array, Array, Array],
    dense: Array,
    rows: Array,
    similarities: Array,
) -> None:
    """Replace the similarities by whole dot products. ``dense`` is all zeros, and is left so."""
    offsets, features, weights = vectors
    spans, stored_features, stored_weights = stored
    for document in range(len(rows)):
        for i in range(offsets[document], offsets[document + 1]):
            dense[features[i]] += weights[i]
        for j in range(rows.shape[1]):
            row, total = rows[document, j], np.float32(0)
            if row >= 0:
                for at in range(np.uint64(spans[row]), np.uint64(spans[row + 1])):
                    total += dense[np.uint32(stored_features[at])] * stored_weights[at]
                similarities[document, j] = total
        for i in range(offsets[document], offsets[document + 1]):
            dense[features[i]] = 0
