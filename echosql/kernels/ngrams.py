"""Vectors of short texts' words, bigrams, unordered pairs and character n-grams; their margins."""

import numpy as np

from echosql.kernels.simd import LANES, add_lanes, prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

WORDS, PAIRS, CHARACTERS = KINDS = 0, 1, 2
BITS = 20
"""Each kind is hashed into 2^BITS buckets of its own. Bigrams count among the words."""
LETTERS = 24
"""The letters of a word that give n-grams."""
SPACE = 32
AHEAD = 16
"""How many n-grams ahead a table's cell is fetched."""
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@bare_helper(inline="always")
def _mix(key: np.uint64, value: np.uint64) -> np.uint64:
    key = (key ^ np.uint64(value)) * MULTIPLIER
    return key ^ (key >> np.uint64(29))


@bare_helper(inline="always")
def _tally(kind: int, key: np.uint64, table: Array, buckets: Array, counts: Array, n: int) -> int:
    """Count one n-gram, and return the new number of distinct ones. ``table`` holds places + 1."""
    bucket = (kind << BITS) | np.int64((key * MULTIPLIER) >> np.uint64(64 - BITS))
    slot = bucket & (len(table) - 1)
    while table[slot] and buckets[table[slot] - 1] != bucket:
        slot = (slot + 1) & (len(table) - 1)
    if table[slot]:
        counts[table[slot] - 1] += 1
        return n
    table[slot], buckets[n], counts[n] = n + 1, bucket, 1
    return n + 1


@bare_kernel
def extract(
    tokens: tuple[Array, Array],
    known: tuple[Array, Array],
    unknown: tuple[Array, Array],
    form: tuple[int, int, int],
    scratch: tuple[Array, Array, Array],
    out: tuple[Array, Array, Array],
) -> None:
    """Write offsets by text, the buckets of its distinct n-grams, and their counts.

    A token is a word of ``known`` or, past those, of ``unknown``; both are offsets and UTF-8.
    ``form`` is how far apart a pair's words may stand, the letters that stand for a word in a
    pair, and the longest character n-gram. The scratch is a hash table, a key for each token that
    is read, and room for one word's letters.
    """
    (offsets, words), (window, stem, longest) = tokens, form
    (room, stems, letters), (out_offsets, buckets, counts) = scratch, out
    n = out_offsets[0] = 0
    for text in range(len(offsets) - 1):
        size, slots = min(offsets[text + 1] - offsets[text], len(stems)), 128
        while slots <= size * (2 + window + max(longest - 1, 0) * (LETTERS + 1)):
            slots += slots
        table, previous = room[:slots], MULTIPLIER
        for slot in range(slots):
            table[slot] = 0
        for position in range(size):
            word = words[offsets[text] + position]
            spans, data = known if word < len(known[0]) - 1 else unknown
            word = word if word < len(known[0]) - 1 else word - len(known[0]) + 1
            key, length, letters[0] = MULTIPLIER, 0, SPACE
            for at in range(spans[word], spans[word + 1]):
                if data[at] & 0xC0 != 0x80 and length < LETTERS:
                    length += 1
                    letters[length] = 0
                letters[length] = letters[length] * 256 + data[at]
                key = _mix(key, data[at])
                stems[position] = key if length <= stem else stems[position]
            letters[length + 1] = SPACE
            n = _tally(WORDS, key, table, buckets, counts, n)
            n = _tally(WORDS, _mix(previous * MULTIPLIER, key), table, buckets, counts, n)
            previous = key
            for other in range(max(position - window, 0), position):
                n = _tally(PAIRS, stems[other] + stems[position], table, buckets, counts, n)
            for start in range(length + 1):
                key = _mix(MULTIPLIER, letters[start])
                for last in range(start + 1, min(start + longest, length + 2)):
                    key = _mix(key, letters[last])
                    n = _tally(CHARACTERS, key, table, buckets, counts, n)
        out_offsets[text + 1] = n


@bare_kernel
def weigh(
    counted: tuple[Array, Array, Array],
    numbers: Array,
    rarities: Array,
    shares: Array,
    known: Array,
) -> None:
    """Turn ``extract``'s result into sublinear tf-idf, in place.

    ``numbers`` has each bucket's feature, or 0 if it is to be dropped. ``shares`` has each kind's
    share of the squared length. ``known`` (texts, kinds) receives the share of each kind's squared
    length that was kept.
    """
    offsets, buckets, weights = counted
    n, start, last = np.int64(0), np.uint64(0), np.uint64(max(offsets[-1] - 1, 0))
    for text in range(len(offsets) - 1):
        stop = np.uint64(offsets[text + 1])
        words = pairs = letters = known_words = known_pairs = known_letters = np.float32(0)
        for at in range(start, stop):
            prefetch(numbers, buckets[min(at + np.uint64(AHEAD), last)])
            kind, number = buckets[at] >> BITS, numbers[np.uint32(buckets[at])]
            strength = np.float32(1) + np.log(weights[at]) if weights[at] > 1 else np.float32(1)
            weights[at] = strength * rarities[np.uint32(number)]
            square = weights[at] * weights[at]
            kept = square * np.float32(number > 0)
            words += square * np.float32(kind == WORDS)
            pairs += square * np.float32(kind == PAIRS)
            letters += square * np.float32(kind == CHARACTERS)
            known_words += kept * np.float32(kind == WORDS)
            known_pairs += kept * np.float32(kind == PAIRS)
            known_letters += kept * np.float32(kind == CHARACTERS)
        found, wholes = (known_words, known_pairs, known_letters), (words, pairs, letters)
        for kind in KINDS:
            known[text, kind] = np.sqrt(shares[kind] / (found[kind] + 1e-9))
        for at in range(start, stop):
            bucket, to = np.uint32(buckets[at]), np.uint64(n)
            weights[to], buckets[to] = weights[at] * known[text, bucket >> BITS], numbers[bucket]
            n += numbers[bucket] > 0
        for kind in KINDS:
            known[text, kind] = (found[kind] + 1e-9) / (wholes[kind] + 1e-6)
        start, offsets[text + 1] = stop, n


@bare_kernel
def add_margins(
    vectors: tuple[Array, Array, Array],
    sparse: tuple[Array, Array, Array],
    rows: Array,
    dense: Array,
    out: Array,
) -> None:
    """``out += vectors @ weights``, where ``out``'s columns number a multiple of ``LANES``.

    A feature's weights are the row ``rows[feature]`` of ``dense`` or, where that is -1, its list
    in ``sparse``: offsets, classes and weights.
    """
    (offsets, features, values), (spans, classes, weights) = vectors, sparse
    groups, last = out.shape[1] // LANES, offsets[-1] - 1
    for text in range(len(out)):
        for i in range(offsets[text], offsets[text + 1]):
            prefetch(dense, rows[features[min(i + AHEAD, last)]] * groups * LANES)
            feature, value = features[i], values[i]
            if rows[feature] >= 0:
                for group in range(groups):
                    row = rows[feature] * groups + group
                    add_lanes(out, text * groups + group, dense, row, value)
            else:
                for at in range(np.uint64(spans[feature]), np.uint64(spans[feature + 1])):
                    out[text, np.uint32(classes[at])] += value * weights[at]
