"""Sums up, for each class, how its names are mentioned in a document."""

import numpy as np

from echosql.kernels.selection import keep_best
from echosql.runtime.jit import bare_kernel
from echosql.types import Array

SCORE, FOUND, COUNT, EARLY, SPREAD, FREE, LINKS, OF_NAME = range(8)
"""The columns of a summary. From ``OF_NAME`` on stand the facts of the class's best name, and
then those of the class."""


@bare_kernel
def word_keys(tokens: Array, known: Array, unknown: Array, out: Array) -> None:
    """Write each token's key: from ``known`` for a term, else the word feature in ``unknown``."""
    for at in range(len(tokens)):
        token = tokens[at]
        out[at] = (
            known[token] if token < len(known) else np.uint64(unknown[token - len(known), 0, 0])
        )


@bare_kernel
def summarise(
    token_offsets: Array,
    matches: tuple[Array, Array, Array, Array],
    named: tuple[Array, Array, Array],
    of_class: Array,
    links: tuple[Array, Array],
    slots: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Write offsets by document, the classes mentioned, and a row of values for each.

    ``named`` has, for each phrase, the offsets of the classes that it names, those classes, and a
    row of facts for each. In that row, and in a class's row of ``of_class``, the first value is
    a factor of the score. ``slots`` has a zero for each class, and is left so.
    """
    offsets, phrases, starts, lengths = matches
    (spans, named_classes, facts), (link_offsets, linked) = named, links
    out_offsets, classes, values = out
    n = out_offsets[0] = 0
    for document in range(len(offsets) - 1):
        first, size, reach = n, token_offsets[document + 1] - token_offsets[document], 0
        for match in range(offsets[document], offsets[document + 1]):
            start, stop = starts[match], starts[match] + lengths[match]
            longer = match + 1 < offsets[document + 1] and starts[match + 1] == start
            free, reach = stop > reach and not longer, max(reach, stop)
            place = (start - token_offsets[document]) / size
            for at in range(spans[phrases[match]], spans[phrases[match] + 1]):
                target = named_classes[at]
                if not slots[target]:
                    classes[n], slots[target] = target, n + 1
                    for column in range(OF_NAME):
                        values[n, column] = 0
                    values[n, EARLY], n = 1 - place, n + 1
                row = values[slots[target] - 1]
                row[COUNT], row[FREE] = row[COUNT] + 1, row[FREE] + free
                row[SPREAD] = place - (1 - row[EARLY])
                if facts[at, 0] > row[SCORE]:
                    row[SCORE] = facts[at, 0]
                    for fact in range(1, facts.shape[1]):
                        row[OF_NAME + fact - 1] = facts[at, fact]
        for i in range(first, n):
            row, target, related = values[i], classes[i], 0
            for at in range(link_offsets[target], link_offsets[target + 1]):
                related += slots[linked[at]] > 0
            row[FOUND], row[FREE], row[LINKS] = 1, row[FREE] / row[COUNT], np.log(1 + related)
            row[SCORE] *= row[COUNT] ** 0.7 * (0.5 + row[EARLY]) * of_class[target, 0]
            row[COUNT] = 1 - 1 / row[COUNT]
            for fact in range(1, of_class.shape[1]):
                row[OF_NAME + facts.shape[1] + fact - 2] = of_class[target, fact]
        for i in range(first, n):
            slots[classes[i]] = 0
        out_offsets[document + 1] = n


@bare_kernel
def best(listed: tuple[Array, Array, Array], scratch: Array, out: Array) -> None:
    """Write each document's listed classes with the highest positive first values, in no order."""
    (offsets, classes, values), items, keys = listed, scratch[0], scratch[1]
    for document in range(len(out)):
        n = 0
        for at in range(offsets[document], offsets[document + 1]):
            items[n], keys[n] = classes[at], np.float32(values[at, 0]).view(np.int32)
            n += keys[n] > 0
        held, _ = keep_best(items, keys, n, out.shape[1])
        for j in range(out.shape[1]):
            out[document, j] = items[j] if j < held else -1
