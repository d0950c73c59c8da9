"""Equations 4 to 10: spreads activation through the network, and keeps the best classes."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

LANES = 256
SLACK = 0.18
"""Reading a float's bits as its logarithm is at most 0.087 too low, and E has degree 2."""
NOTHING = np.float32(-1e30)


class Wiring(NamedTuple):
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
    """float32 (p, bias): log2 E is about p * bits(sum 0) + (2 - p) * bits(sum 1) + bias."""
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


class Entries(NamedTuple):
    """Each document's own entries in the distributions, which it must not count."""

    offsets: Array
    classes: Array
    scores: Array
    members: Array


@bare_kernel
def saturate(
    offsets: Array,
    counts: Array,
    lengths: Array,
    heads: Array,
    slope: float,
    boost: float,
    out: Array,
) -> None:
    """Equations 3 and 5."""
    for document in range(len(lengths)):
        head, length = np.uint64(offsets[document] + heads[document]), lengths[document]
        for i in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            out[i] = min(1.0, slope * (counts[i] + (boost if i < head else 0.0)) / length)


@bare_kernel
def total(
    classes: Array, terms: Array, masses: Array, class_totals: Array, term_totals: Array, out: Array
) -> None:
    """Add connections to the totals, and copy their masses in single precision."""
    for i in range(len(masses)):
        class_totals[np.uint32(classes[i])] += masses[i]
        term_totals[np.uint32(terms[i])] += masses[i]
        out[i] = masses[i]


@intrinsic
def _add_pair(context: Any, sums: Any, at: Any, first: Any, second: Any, factor: Any) -> Any:
    """``sums[at] += (first, second) * factor`` as one vector operation, which LLVM will not find."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.VectorType(ir.DoubleType(), 2)

        def vector(*values: Any) -> Any:
            result = ir.Constant(pair, ir.Undefined)
            for lane, value in enumerate(values):
                result = builder.insert_element(result, value, ir.IntType(32)(lane))
            return result

        array, at, first, second, factor = arguments
        data = context.make_array(signature.args[0])(context, builder, array).data
        cell = builder.gep(builder.bitcast(data, pair.as_pointer()), [at])
        product = builder.fmul(vector(first, second), vector(factor, factor))
        builder.store(builder.fadd(builder.load(cell, align=8), product), cell, align=8)

    return types.void(sums, types.uint64, types.float64, types.float64, types.float64), generate


@bare_helper(inline="always")
def _mass(postings: Array, at: Any) -> Any:
    return np.float64(np.int32(postings[at, 1]).view(np.float32))


@bare_helper
def _spread(net: Wiring, query: Query, document: int, sums: Array, touched: Array) -> int:
    """Equation 9: both pathways in one pass. Returns the number touched, or -1 for "most"."""
    first, last = query.offsets[document], query.offsets[document + 1]
    own = range(query.class_offsets[document], query.class_offsets[document + 1])
    offsets, postings, terms = net.offsets, net.postings, query.terms
    work, copies, n_terms = 0, 0.0, len(net.term_totals)
    for i in range(first, last):
        if terms[i] < n_terms and query.activations[i] > 0:
            work += offsets[terms[i] + 1] - offsets[terms[i]]
    for j in own:
        copies += query.copies[j]
    sparse = 2 * work < len(net.p)  # So the list of classes touched cannot overflow.
    n = np.uint64(0)
    for i in range(first, last):
        activation = query.activations[i]
        if terms[i] >= n_terms or not activation > 0:
            continue
        total = net.term_totals[terms[i]] - copies * query.memberships[i]
        if not total > 0:
            continue
        share = activation / total
        start, stop = np.uint64(offsets[terms[i]]), np.uint64(offsets[terms[i] + 1])
        if sparse:
            for at in range(start, stop):
                target = np.uint64(np.uint32(postings[at, 0]))
                touched[n] = target
                n += np.uint64(sums[target + target] == 0)
                _add_pair(sums, target, activation, share, _mass(postings, at))
        else:
            for at in range(start, stop):
                target = np.uint64(np.uint32(postings[at, 0]))
                _add_pair(sums, target, activation, share, _mass(postings, at))
    for j in own:
        _leave_out(net, query, first, last, query.classes[j], query.copies[j], copies, sums)
    return int(n) if sparse else -1


@bare_helper
def _leave_out(
    net: Wiring,
    query: Query,
    first: int,
    last: int,
    own: int,
    times: float,
    copies: float,
    sums: Array,
) -> None:
    """Redo the sums of one of the document's own classes, without the document."""
    offsets, postings, terms = net.offsets, net.postings, query.terms
    top_down, bottom_up, class_total = 0.0, 0.0, net.class_totals[own]
    for i in range(first, last):
        membership = query.memberships[i]
        class_total -= times * membership
        if not query.activations[i] > 0:
            continue
        term = terms[i]
        at, size = offsets[term], offsets[term + 1] - offsets[term]
        while size > 1:
            half = size >> 1
            at += half * (postings[np.uint64(at + half), 0] <= own)
            size -= half
        if size and postings[at, 0] == own:
            # Rounded as the stored mass was, so that a lone document cancels exactly.
            mass = _mass(postings, at) - np.float32(times * membership)
            total = net.term_totals[term] - copies * membership
            if mass > 0 and total > 0 and mass * net.scales[own] >= net.floors[term]:
                top_down += query.activations[i] * mass
                bottom_up += query.activations[i] / total * mass
    rescale = (net.class_totals[own] / class_total) ** net.damping if class_total > 0 else 0.0
    sums[2 * own], sums[2 * own + 1] = top_down * rescale, bottom_up


@bare_helper(inline="always")
def _key(words: Array, shape: Array, target: Any) -> Any:
    p = shape[target, 0]
    at = target * np.uint64(4)
    first, second = np.float32(words[at + np.uint64(1)]), np.float32(words[at + np.uint64(3)])
    key = (p * first + (np.float32(2) - p) * second) * np.float32(2.0**-20) + shape[target, 1]
    return key if first > 0 else NOTHING


@bare_helper
def _estimate(sums: Array, shape: Array, touched: Array, n: int, keys: Array, peaks: Array) -> int:
    """Estimate log2 E for the classes touched, and the highest estimate in each lane."""
    words = sums.view(np.int32)
    if n < 0:
        n = len(shape)
        for i in range(np.uint64(n)):
            keys[i] = _key(words, shape, i)
    else:
        for i in range(np.uint64(n)):
            keys[i] = _key(words, shape, np.uint64(touched[i]))
    for i in range(n, n + LANES):
        keys[i] = NOTHING
    for lane in range(LANES):
        peaks[lane] = NOTHING
    for start in range(0, n, LANES):
        for lane in range(np.uint64(LANES)):
            key = keys[np.uint64(start) + lane]
            peaks[lane] = key if key > peaks[lane] else peaks[lane]
    return n


@bare_helper
def _bound(peaks: Array, k: int) -> float:
    """The k-th highest peak: at least k classes reach it."""
    bound = NOTHING
    for lane in range(LANES):
        peak = peaks[lane]
        if peak > bound:
            higher = np.int32(0)
            for other in range(LANES):
                higher = np.int32(higher + np.int32(peaks[other] >= peak))
            if higher >= k:
                bound = peak
    return float(bound)


@bare_helper(inline="always")
def _echo(top_down: float, bottom_up: float, p: float) -> Any:
    """Equation 10, rounded to single precision so that equal echoes tie."""
    if not (top_down > 0 and bottom_up > 0):
        return np.float32(0)
    if p == 1:
        return np.float32(top_down * bottom_up)
    return np.float32(np.exp(p * np.log(top_down / bottom_up)) * bottom_up * bottom_up)


@bare_helper(inline="always")
def _counts(
    offsets: Array, scores: Array, before: Array, target: int, score: Any, own: Any, member: bool
) -> tuple[int, int, int]:
    """nb, bs and bl of equation 6, without an own entry (if ``own`` is not negative)."""
    start, stop = offsets[target], offsets[target + 1]
    below, size = start, stop - start
    while size > 0:
        half = size >> 1
        below += (size - half) * (scores[np.uint64(below + half)] < score)
        size = half
    above = below
    while above < stop and scores[above] == score:
        above += 1
    bs, bl = before[below] - before[start], before[stop] - before[above]
    nb = stop - above - bl
    if own >= 0:
        nb -= (not member) and own > score
        bs -= member and own < score
        bl -= member and own > score
    return nb, bs, bl


@bare_helper(inline="always")
def _f(nb: int, bs: int, bl: int, cn: float, cl: float) -> float:
    """Equation 6."""
    return 1.0 if nb == 0 else (bs + cl * bl) / (cn * nb + bs + cl * bl)


@bare_kernel
def best(
    net: Wiring,
    query: Query,
    calibration: Calibration,
    entries: Entries,
    k: int,
    wanted_offsets: Array,
    wanted: Array,
    scratch: tuple[Array, Array, Array, Array, Array, Array, Array],
    classes: Array,
    values: Array,
    wanted_values: Array,
) -> None:
    """Write each document's best k classes by S = E * F, and score the classes ``wanted`` too.

    The values are top-down, bottom-up, E and S. Since F is at most 1, a class whose E lies below
    the k-th best S need not be calibrated.
    """
    sums, touched, keys, peaks, picked, own_scores, own_members = scratch
    divisors, exponents, order = net.divisors, net.p, net.label_order
    spans, scores, before, cn, cl = calibration
    for document in range(len(query.offsets) - 1):
        n_touched = _spread(net, query, document, sums, touched)
        n = _estimate(sums, net.shape, touched, n_touched, keys, peaks)
        own = range(entries.offsets[document], entries.offsets[document + 1])
        for j in own:
            own_scores[entries.classes[j]] = entries.scores[j]
            own_members[entries.classes[j]] = entries.members[j]
        held, needed = 0, -1e29
        high, low = np.float32(np.inf), np.float32(max(_bound(peaks, k) - SLACK, -1e29))
        while low < high and k > 0:
            n_picked = np.uint64(0)
            for start in range(0, n, 32):
                hits = np.int32(0)
                for step in range(np.uint64(32)):
                    hits = np.int32(hits + np.int32(keys[np.uint64(start) + step] >= low))
                if hits:
                    for i in range(np.uint64(start), np.uint64(start + 32)):
                        picked[n_picked] = i
                        n_picked += np.uint64((keys[i] >= low) & (keys[i] < high))
            for j in range(n_picked):
                if keys[picked[j]] < needed:
                    continue
                target = np.int64(picked[j] if n_touched < 0 else touched[picked[j]])
                top_down, bottom_up = sums[2 * target] / divisors[target], sums[2 * target + 1]
                echo = np.float64(_echo(top_down, bottom_up, exponents[target]))
                score = echo
                if not echo > 0 or (held == k and echo < values[document, k - 1, 3]):
                    continue
                if len(spans):
                    nb, bs, bl = _counts(
                        spans, scores, before, target, echo, own_scores[target], own_members[target]
                    )
                    score = echo * _f(nb, bs, bl, cn, cl)
                at = held
                while at > 0:
                    rival, rival_echo = values[document, at - 1, 3], values[document, at - 1, 2]
                    if rival > score or (rival == score and rival_echo > echo):
                        break
                    tied = rival == score and rival_echo == echo
                    if tied and order[classes[document, at - 1]] < order[target]:
                        break
                    if at < k:
                        classes[document, at] = classes[document, at - 1]
                        for column in range(4):
                            values[document, at, column] = values[document, at - 1, column]
                    at -= 1
                if at < k:
                    classes[document, at] = target
                    values[document, at, 0], values[document, at, 1] = top_down, bottom_up
                    values[document, at, 2], values[document, at, 3] = echo, score
                    held = min(held + 1, k)
                    if held == k and len(spans) and values[document, k - 1, 3] > 0:
                        needed = np.log2(values[document, k - 1, 3]) - SLACK
            high, low = low, np.float32(max(needed, low - 1 if low > -160 else -1e29))
            if not len(spans):
                break
        for j in range(wanted_offsets[document], wanted_offsets[document + 1]):
            target = wanted[j]
            top_down, bottom_up = sums[2 * target] / divisors[target], sums[2 * target + 1]
            wanted_values[j, 0], wanted_values[j, 1] = top_down, bottom_up
            wanted_values[j, 2] = _echo(top_down, bottom_up, exponents[target])
        for j in own:
            own_scores[entries.classes[j]] = -1
        if n_touched < 0:
            for i in range(np.uint64(len(sums))):
                sums[i] = 0
        for j in range(n_touched):
            at = 2 * np.int64(touched[j])
            sums[np.uint64(at)], sums[np.uint64(at + 1)] = 0, 0
        for j in range(query.class_offsets[document], query.class_offsets[document + 1]):
            sums[2 * query.classes[j]], sums[2 * query.classes[j] + 1] = 0, 0


@bare_kernel
def calibrate(
    calibration: Calibration,
    entries: Entries,
    offsets: Array,
    classes: Array,
    echoes: Array,
    out: Array,
) -> None:
    """Write nb, bs, bl and F for the given classes and echoes of each document."""
    spans, scores, before, cn, cl = calibration
    for document in range(len(offsets) - 1):
        for i in range(offsets[document], offsets[document + 1]):
            own, member = np.float32(-1), False
            for j in range(entries.offsets[document], entries.offsets[document + 1]):
                if entries.classes[j] == classes[i]:
                    own, member = entries.scores[j], entries.members[j]
            nb, bs, bl = _counts(spans, scores, before, classes[i], echoes[i], own, member)
            out[i, 0], out[i, 1], out[i, 2], out[i, 3] = nb, bs, bl, _f(nb, bs, bl, cn, cl)
