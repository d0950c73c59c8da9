"""The bundles of arrays that the echo kernels take."""

from typing import NamedTuple

from echosql.types import Array


class FlatNetwork(NamedTuple):
    """The network as postings, with what turns its sums into echoes."""

    offsets: Array
    postings: Array
    """int32 (class, bits of the float32 mass), by term and then by class."""
    floors: Array
    """A connection counts if mass * scales[class] reaches its term's floor."""
    scales: Array
    term_totals: Array
    class_totals: Array
    damping: float
    divisors: Array
    """What divides a class's top-down sum: its total, damped."""
    p: Array
    shape: Array
    """float32 (p, bias) pairs: log2 E is about p * bits(sum 0) + (2 - p) * bits(sum 1) + bias."""
    label_order: Array


class Query(NamedTuple):
    """Documents to score, each with what it put into the network and must be left out of it."""

    offsets: Array
    terms: Array
    activations: Array
    memberships: Array
    class_offsets: Array
    classes: Array
    copies: Array
    """How many times the document stands in each of those classes."""


class Calibration(NamedTuple):
    """The score distributions. With no offsets, F is 1."""

    offsets: Array
    scores: Array
    members_before: Array
    cn: float
    cl: float
    tops: Array
    """int32: the level of each class's highest score. Empty where the distributions are short."""
    ceilings: Array
    """float32 (classes, levels): the most that F can be for an echo so many levels below that."""


class Entries(NamedTuple):
    """Each document's own entries in the distributions, which it must not count."""

    offsets: Array
    classes: Array
    scores: Array
    members: Array


class Band(NamedTuple):
    """The documents and classes to work on. Bands of the same documents add to one result."""

    first: int
    last: int
    low: int
    high: int
    sums: Array
    """float32: a row of (top-down, bottom-up) pairs for each document, if already summed."""
