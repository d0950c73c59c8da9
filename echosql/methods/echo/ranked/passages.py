"""Cuts texts into passages, for a source that would judge a text by its telling part alone."""

from dataclasses import replace

import numpy as np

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
    firsts, lasts, heads = offsets[:-1].copy(), offsets[1:].copy(), block.heads.copy()
    firsts[rows], lasts[rows], heads[rows] = starts, stops, 0
    offsets, tokens = joined(tokens, firsts, lasts)
    owners = arrays.rows_of(offsets)
    _, places, counts = np.unique(owners.astype(np.int64) << 32 | tokens, True, False, True)
    order = np.argsort(places)
    return replace(
        block,
        offsets=arrays.offsets_of(np.bincount(owners[places], minlength=len(block))),
        terms=tokens[places[order]],
        counts=counts[order].astype(np.float32),
        lengths=np.diff(offsets).astype(np.float64),
        heads=heads,
        tokens=(offsets, tokens),
    )
