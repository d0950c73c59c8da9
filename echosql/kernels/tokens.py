"""Splits UTF-8 into terms, counts them, and finds them in a vocabulary.

A word is known by a 64-bit hash of its characters. Among ten million distinct words, the odds
that any two share one are about 1 in 400,000.
"""

import numpy as np

from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

# An entry of the table of characters is 0 for what separates words. Otherwise its low bits are the
# folded character, and its high bits are these flags. A plain letter has none.
CHARACTER = (1 << 24) - 1
EXPANDED = 1 << 24
"""The low bits are instead the start of several characters in ``expansions``, ended by 0."""
UNSPACED = 1 << 25
SYMBOL = 1 << 26
SIGN = 1 << 27
IGNORED = 1 << 28
PLUS, SHARP = SIGN | ord("+"), SIGN | ord("#")

SEED = np.uint64(0x243F6A8885A308D3)
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
NEWLINE = 10


@bare_helper
def _mix(state: np.uint64, character: int) -> np.uint64:
    state = (state ^ np.uint64(character)) * MULTIPLIER
    return state ^ (state >> np.uint64(29))


@bare_helper
def _decode(data: Array, at: int, end: int) -> tuple[int, int]:
    """The character at a position, and the next position."""
    lead = np.int64(data[np.uint64(at)])
    if lead < 0x80:
        return int(lead), at + 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if at + size > end:
        return 0, end
    character = lead & (0x7F >> size)
    for step in range(1, size):
        character = (character << 6) | (data[at + step] & 0x3F)
    return int(character), at + size


@bare_helper
def _encode(character: int, out: Array, at: int) -> int:
    if character < 0x80:
        out[at] = character
        return at + 1
    size = 2 if character < 0x800 else 3 if character < 0x10000 else 4
    out[at] = ((0xFF00 >> size) & 0xFF) | (character >> (6 * (size - 1)))
    for step in range(1, size):
        out[at + step] = 0x80 | ((character >> (6 * (size - 1 - step))) & 0x3F)
    return at + size


@bare_helper
def _next_entry(data: Array, at: int, end: int, table: Array) -> tuple[int, int]:
    """The entry of the next character that is not ignored (0 at the end), and where it ends."""
    while at < end:
        character, at = _decode(data, at, end)
        entry = table[np.uint64(min(character, len(table) - 1))]
        if entry != IGNORED:
            return int(entry), at
    return 0, at


@bare_helper
def _mix_entry(key: np.uint64, entry: int, expansions: Array) -> np.uint64:
    at = entry & CHARACTER
    if not entry & EXPANDED:
        return np.uint64(_mix(key, at))
    while expansions[at]:
        key, at = _mix(key, expansions[at]), at + 1
    return key


@bare_helper
def _finish_word(
    key: np.uint64, first: int, data: Array, at: int, end: int, table: Array, expansions: Array
) -> tuple[np.uint64, int]:
    """The hash and the end of a word that goes on past its plain letters.

    It takes in ``++``, or ``#`` after a single letter, the entry ``first``.
    """
    while True:
        entry, after = _next_entry(data, at, end, table)
        if entry == 0 or entry >= UNSPACED:
            break
        key, at = _mix_entry(key, entry, expansions), after
    if entry == SHARP and key == _mix(SEED, first):
        return _mix(key, entry & CHARACTER), after
    if entry == PLUS:
        entry, after = _next_entry(data, after, end, table)
        if entry == PLUS:
            return _mix(_mix(key, entry & CHARACTER), entry & CHARACTER), after
    return key, at


@bare_kernel
def scan(
    text_offsets: Array,
    data: Array,
    table: Array,
    expansions: Array,
    offsets: Array,
    first_line: Array,
    keys: Array,
    starts: Array,
    ends: Array,
) -> int:
    """Write each token's hash and span, and return how many there are.

    ``table`` has an entry for each code point, its last standing for all later ones. Text i gets
    the tokens ``offsets[i]:offsets[i + 1]``, of which ``first_line[i]`` stand before its first
    line break, if any follow it. An unspaced script yields each character and each adjacent pair.
    """
    n = np.uint64(0)
    one = np.uint64(1)
    top = len(table) - 1
    for document in range(len(text_offsets) - 1):
        at, end = text_offsets[document], text_offsets[document + 1]
        first, line, previous, previous_at = np.int64(n), np.int64(0), 0, 0
        while at < end:
            start = at
            character, at = _decode(data, at, end)
            entry = table[np.uint64(min(character, top))]
            if entry == 0 or entry >= SIGN:
                if entry != IGNORED:
                    previous = 0
                if character == NEWLINE and line == 0:
                    line = np.int64(n) - first
                continue
            key = _mix_entry(SEED, entry, expansions)
            if entry < UNSPACED:
                previous, following = 0, 0
                while at < end:
                    character, after = _decode(data, at, end)
                    following = table[np.uint64(min(character, top))]
                    if following == 0 or following > CHARACTER:
                        break
                    key, at = _mix(key, following), after
                if following > CHARACTER:
                    key, at = _finish_word(key, entry, data, at, end, table, expansions)
            elif entry & SYMBOL:
                previous = 0
            else:
                if previous:
                    keys[n] = _mix(_mix(SEED, previous), entry & CHARACTER)
                    starts[n], ends[n] = previous_at, at
                    n += one
                previous, previous_at = entry & CHARACTER, start
            keys[n], starts[n], ends[n] = key, start, at
            n += one
        offsets[document + 1] = n
        first_line[document] = line if line < np.int64(n) - first else 0
    return int(n)


@bare_kernel
def number(keys: Array, slots: Array, known: Array, size: int, add: bool, numbers: Array) -> int:
    """Find each key among the first ``size`` of ``known``, through the hash table ``slots``.

    A new key is appended if ``add``, and otherwise numbered -1. Returns the new size, or -1 if
    ``known`` is full.
    """
    mask = np.uint64(len(slots) - 1)
    for i in range(len(keys)):
        prefetch(slots, keys[min(i + 16, len(keys) - 1)] & mask)
        prefetch(known, slots[keys[min(i + 8, len(keys) - 1)] & mask])
        key = keys[i]
        slot = key & mask
        found = slots[slot]
        while found >= 0 and known[np.uint32(found)] != key:
            slot = (slot + np.uint64(1)) & mask
            found = slots[slot]
        if found < 0 and add:
            if size == len(known):
                return -1
            found = slots[slot] = size
            known[size] = key
            size += 1
        numbers[i] = found
    return size


@bare_kernel
def spell(
    data: Array,
    table: Array,
    expansions: Array,
    words: Array,
    starts: Array,
    ends: Array,
    numbers: Array,
    n_known: int,
    offsets: Array,
    out: Array,
) -> tuple[int, int]:
    """Give each word whose number is -1 the next from ``n_known``, and write it folded.

    Returns how many such words there are, and their bytes.
    """
    size, written = 0, 0
    offsets[0] = 0
    for token in range(len(words)):
        word = np.uint32(words[token])
        if numbers[word] < 0:
            at, end = np.int64(starts[token]), np.int64(ends[token])
            while at < end:
                entry, at = _next_entry(data, at, end, table)
                low = entry & CHARACTER
                if entry & EXPANDED:
                    while expansions[low]:
                        written, low = _encode(expansions[low], out, written), low + 1
                else:
                    written = _encode(low, out, written)
            numbers[word] = n_known + size
            size += 1
            offsets[size] = written
    return size, written


@bare_kernel
def count(
    token_offsets: Array,
    words: Array,
    first_line: Array,
    numbers: Array,
    place: Array,
    offsets: Array,
    terms: Array,
    counts: Array,
    lengths: Array,
    heads: Array,
) -> int:
    """Reduce tokens to each document's distinct terms with their counts, as ``Block`` has them.

    ``numbers`` gives each word's term, and ``words`` is overwritten with those. ``place`` is
    scratch, as long as ``numbers``. Returns the number of terms written.
    """
    for at in range(len(place)):
        place[at] = -1
    n = offsets[0] = 0
    for document in range(len(first_line)):
        first, start, stop = n, token_offsets[document], token_offsets[document + 1]
        heads[document] = 0
        for token in range(start, stop):
            word = np.uint32(words[token])
            if place[word] < first:
                place[word], terms[n], counts[n] = n, numbers[word], 0
                n += 1
            counts[np.uint32(place[word])] += 1
            words[token] = numbers[word]
            if token + 1 - start == first_line[document]:
                heads[document] = n - first
        offsets[document + 1], lengths[document] = n, stop - start
    return n


@bare_kernel
def hash_slices(
    offsets: Array, data: Array, start: int, stop: int, least: int, keys: Array
) -> None:
    """Hash ``word[start:stop]``, in characters, for each word; 0 if it has under ``least``."""
    for word in range(len(keys)):
        end = offsets[word + 1]
        length = 0
        for at in range(offsets[word], end):
            length += (data[at] & 0xC0) != 0x80
        first = start if start >= 0 else max(0, length + start)
        key, at = SEED, offsets[word]
        for position in range(min(length, stop)):
            character, at = _decode(data, at, end)
            if position >= first:
                key = _mix(key, character)
        keys[word] = key if length >= least else np.uint64(0)
