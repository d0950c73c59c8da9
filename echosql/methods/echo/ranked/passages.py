"""Cuts texts into passages, for a source that would judge a text by its telling part alone."""

from dataclasses import replace

import numpy as np

from echosql.corpus.blocks import take_lists
from echosql.methods.echo.ranked.inputs import tokens_of
from echosql.runtime import arrays
from echosql.types import Array, Block

CUTS = 8
"""A text is cut at so many places, less one, evenly spaced."""


def ends(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The first and last tokens + 1, (rows, passages), of some texts' openings and endings.

    The first passage is the whole text.
    """
    starts, stops = offsets[rows, None], offsets[rows + 1, None]
    cuts = starts + (stops - starts) * np.arange(1, CUTS) // CUTS
    firsts, lasts = starts.repeat(CUTS, axis=1), stops.repeat(CUTS - 1, axis=1)
    return np.hstack([firsts, cuts]), np.hstack([stops, cuts, lasts])


def joined(tokens: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """Some spans of tokens end to end, as offsets and tokens."""
    offsets = arrays.offsets_of(stops - starts)
    return offsets, tokens[
        np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
    ]


def narrowed(block: Block, rows: Array, starts: Array, stops: Array) -> Block:
    """The documents, with each of some rows counted again from one span of the block's tokens."""
    offsets, tokens = tokens_of(block)
    spans, kept = joined(tokens, starts, stops)
    owners = arrays.rows_of(spans)
    _, places, counts = np.unique(owners.astype(np.int64) << 32 | kept, True, False, True)
    order, ends = np.argsort(places), np.cumsum(np.bincount(owners[places], minlength=len(rows)))
    chosen, lengths, heads = np.arange(len(block)), block.lengths.copy(), block.heads.copy()
    chosen[rows], lengths[rows], heads[rows] = len(block) + np.arange(len(rows)), stops - starts, 0
    term_offsets, terms, all_counts = take_lists(
        chosen,
        np.append(block.offsets, block.offsets[-1] + ends),
        np.append(block.terms, kept[places[order]]),
        np.append(block.counts, counts[order].astype(np.float32)),
    )
    firsts, lasts = offsets[:-1].copy(), offsets[1:].copy()
    firsts[rows], lasts[rows] = starts, stops
    counted = replace(block, offsets=term_offsets, terms=terms, counts=all_counts)
    return replace(counted, lengths=lengths, heads=heads, tokens=joined(tokens, firsts, lasts))
