"""Equations 4 to 10: spreads activation through the network, and keeps the best classes."""

from typing import Any

import numpy as np

from echosql.kernels.bundles import Band, Calibration, Entries, FlatNetwork, Query
from echosql.kernels.simd import MASK, add_pair, between, lowest_bit, prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

Scratch = tuple[Array, ...]

LANES = 256
LINE, AHEAD = 16, 128
"""The 32-bit values in a cache line, and the postings of a term that are fetched ahead."""
SLACK = 0.18
"""Reading a float's bits as its logarithm is at most 0.087 too low, and E has degree 2."""
LEVELS, LEVEL_SHIFT = 64, 20
"""The high bits of an echo are its level: there are eight to an octave."""
TWO = np.float32(2)
NOTHING, ANYTHING = np.float32(-1e30), -1e29
"""The key of a class that was not reached, and a bound that every other key passes."""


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


@bare_helper(inline="always")
def _mass(postings: Array, at: Any) -> Any:
    return np.float64(np.int32(postings[at, 1]).view(np.float32))


@bare_helper
def _spread(
    net: FlatNetwork, query: Query, document: int, copies: float, sums: Array, touched: Array
) -> Any:
    """Equation 9: both pathways in one pass. Returns the touches listed, or -1 for "many"."""
    first, last = query.offsets[document], query.offsets[document + 1]
    offsets, postings, terms = net.offsets, net.postings, query.terms
    work, n_terms = 0, len(net.term_totals)
    for i in range(first, last):
        prefetch(offsets, terms[i])
        prefetch(net.term_totals, terms[i])
        prefetch(net.floors, terms[i] * (copies > 0))
    for i in range(first, last):
        if terms[i] < n_terms and query.activations[i] > 0:
            start, stop = offsets[terms[i]], offsets[terms[i] + 1]
            work += stop - start
            for ahead in range(2 * start, 2 * min(stop + 7, start + AHEAD), LINE):
                prefetch(postings, ahead)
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
        for at in range(np.uint64(offsets[terms[i]]), np.uint64(offsets[terms[i] + 1])):
            touched[n] = target = np.uint32(postings[at, 0])
            n += np.uint64(sparse)
            add_pair(sums, target, activation, share, _mass(postings, at))
    return np.int64(n) if sparse else -1


@bare_helper
def _leave_out(
    net: FlatNetwork, query: Query, document: int, own: int, times: float, copies: float
) -> tuple[float, float]:
    """Redo the sums of one of the document's own classes, without the document."""
    offsets, postings, terms = net.offsets, net.postings, query.terms
    top_down, bottom_up, class_total = 0.0, 0.0, net.class_totals[own]
    scale = net.scales[own]
    for i in range(query.offsets[document], query.offsets[document + 1]):
        membership = query.memberships[i]
        class_total -= times * membership
        term = np.uint32(terms[i])
        at, size = offsets[term], offsets[term + np.uint32(1)] - offsets[term]
        if not (query.activations[i] > 0 and size):
            continue
        while size > 1:
            half = size >> 1
            at += half * (postings[np.uint64(at + half), 0] <= own)
            size -= half
        # Rounded as the stored mass was, so that a lone document cancels exactly.
        mass = _mass(postings, np.uint64(at)) - np.float32(times * membership)
        total = net.term_totals[term] - copies * membership
        # With no branch to mispredict, the searches of several terms overlap.
        strong = (mass > 0) & (total > 0) & (mass * scale >= net.floors[term])
        mass *= strong & (postings[np.uint64(at), 0] == own)
        top_down += query.activations[i] * mass
        bottom_up += query.activations[i] / max(total, 1.0) * mass
    rescale = (net.class_totals[own] / class_total) ** net.damping if class_total > 0 else 0.0
    return top_down * rescale, bottom_up


@bare_helper(inline="always")
def _key(first: Any, second: Any, p: Any, bias: Any) -> Any:
    """About log2 E, from two sums in single precision: a float's bits are nearly its logarithm."""
    bits = p * np.float32(first.view(np.int32)) + (TWO - p) * np.float32(second.view(np.int32))
    return bits * np.float32(2.0**-23) + bias if first > 0 else NOTHING


@bare_helper
def _estimate(sums: Array, shape: Array, n: int, keys: Array) -> None:
    for i in range(n):
        first, second = np.float32(sums[2 * i]), np.float32(sums[2 * i + 1])
        keys[i] = _key(first, second, shape[2 * i], shape[2 * i + 1])


@bare_helper
def _collect(sums: Array, shape: Array, touched: Array, pairs: Array, shapes: Array) -> None:
    """Move the sums of the classes touched into a list. A class touched again finds zeros."""
    for i in range(len(touched)):
        at = np.uint64(touched[i]) << np.uint64(1)
        after = at + np.uint64(1)
        pairs[2 * i], pairs[2 * i + 1], sums[at], sums[after] = sums[at], sums[after], 0, 0
        shapes[2 * i], shapes[2 * i + 1] = shape[at], shape[after]


@bare_helper
def _find_peaks(keys: Array, n: int, peaks: Array) -> None:
    """The highest of the first n keys in each lane."""
    padding = keys[n:]
    for lane in range(LANES):
        padding[lane] = peaks[lane] = NOTHING
    for start in range(0, n, LANES):
        row = keys[start:]
        for lane in range(LANES):
            peaks[lane] = row[lane] if row[lane] > peaks[lane] else peaks[lane]


@bare_helper
def _bound(peaks: Array, k: int) -> float:
    """The k-th highest peak: at least k classes reach it."""
    bound = np.float32(ANYTHING)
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
def _pathways(band: Band, given: Array, sums: Array, divisors: Array, target: int) -> Any:
    if len(band.sums):
        at = 2 * (target - band.low)
        return given[at] / divisors[target], np.float64(given[at + 1])
    return sums[2 * target] / divisors[target], sums[2 * target + 1]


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
        prefetch(scores, below + (half >> 1))
        prefetch(scores, below + half + (half >> 1))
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
def _equation_6(nb: int, bs: int, bl: int, cn: float, cl: float) -> float:
    """The calibration F, from its three counts and two coefficients."""
    return 1.0 if nb == 0 else (bs + cl * bl) / (cn * nb + bs + cl * bl)


@bare_helper
def _pick(keys: Array, n: int, low: Any, high: Any, picked: Array) -> int:
    """List the places among the first n whose keys are from ``low`` up to ``high``."""
    found = 0
    for start in range(0, n, MASK):
        hits = np.int64(between(keys, start, low, high)) & ((1 << min(n - start, MASK)) - 1)
        while hits:
            picked[found] = start + lowest_bit(hits)
            found += 1
            hits &= hits - 1
    return found


@bare_helper(inline="always")
def _make_room(
    classes: Array, values: Array, held: int, order: Array, target: int, echo: float, score: float
) -> int:
    """Equation 8: move down those that rank below a class, and return its place, or k if none."""
    at = held
    while at > 0:
        other, other_echo = values[at - 1, 3], values[at - 1, 2]
        if other > score or (other == score and other_echo > echo):
            break
        if other == score and other_echo == echo and order[classes[at - 1]] < order[target]:
            break
        if at < len(classes):
            classes[at] = classes[at - 1]
            for column in range(4):
                values[at, column] = values[at - 1, column]
        at -= 1
    return at


@bare_helper
def _select(
    net: FlatNetwork,
    calibration: Calibration,
    band: Band,
    given: Array,
    n_touched: int,
    scratch: Scratch,
    classes: Array,
    values: Array,
) -> None:
    """Work the band's best classes into one document's ranking, in falling order of their keys.

    Since F is at most 1, a class whose E lies below the k-th best S need not be calibrated. Nor
    need one that its ceiling on F keeps below it.
    """
    sums, touched, keys, peaks, picked, own_scores, own_members, pairs, _ = scratch
    spans, scores, before, cn, cl, tops, ceilings = calibration
    k, n = len(classes), band.high - band.low if n_touched < 0 else n_touched
    held, needed = 0, ANYTHING
    if values[k - 1, 3] > 0:
        held, needed = k, np.log2(values[k - 1, 3]) - SLACK
        low = np.float32(needed)
    else:
        while held < k and classes[held] >= 0:
            held += 1
        _find_peaks(keys, n, peaks)
        low = np.float32(_bound(peaks, k) - SLACK)
    high = np.float32(np.inf)
    while low < high:
        for j in range(_pick(keys, n, low, high, picked)):
            if keys[picked[j]] < needed:
                continue
            target = band.low + np.int64(picked[j] if n_touched < 0 else touched[picked[j]])
            if n_touched < 0:
                top_down, bottom_up = _pathways(band, given, sums, net.divisors, target)
            else:
                top_down = pairs[2 * np.int64(picked[j])] / net.divisors[target]
                bottom_up = pairs[2 * np.int64(picked[j]) + 1]
            score = echo = np.float64(_echo(top_down, bottom_up, net.p[target]))
            if not echo > 0 or echo < values[k - 1, 3]:
                continue
            if len(tops):
                below = tops[target] - (np.float32(echo).view(np.int32) >> LEVEL_SHIFT)
                if echo * ceilings[target, min(max(below, 0), LEVELS - 1)] < values[k - 1, 3]:
                    continue
            if len(spans):
                own, member = own_scores[target], own_members[target]
                nb, bs, bl = _counts(spans, scores, before, target, echo, own, member)
                score = echo * _equation_6(nb, bs, bl, cn, cl)
            at = _make_room(classes, values, held, net.label_order, target, echo, score)
            if at < k:
                classes[at], held = target, min(held + 1, k)
                values[at, 0], values[at, 1] = top_down, bottom_up
                values[at, 2], values[at, 3] = echo, score
                if len(spans) and values[k - 1, 3] > 0:
                    needed = np.log2(values[k - 1, 3]) - SLACK
        if not len(spans):
            break
        high, low = low, np.float32(max(needed, low - 1 if low > -160 else ANYTHING))


@bare_kernel
def best(
    bundles: tuple[Any, Any, Any, Any, Any],
    wanted_offsets: Array,
    wanted: Array,
    scratch: Scratch,
    classes: Array,
    values: Array,
    wanted_values: Array,
) -> None:
    """Write each document's best classes by S = E * F, and score the classes ``wanted`` too.

    The values are top-down, bottom-up, E and S. The bundles come as plain tuples, whose types
    numba checks several times faster.
    """
    net, query, calibration = FlatNetwork(*bundles[0]), Query(*bundles[1]), Calibration(*bundles[2])
    entries, band = Entries(*bundles[3]), Band(*bundles[4])
    sums, touched, keys, _, _, own_scores, own_members, pairs, shapes = scratch
    summed = len(band.sums) > 0
    for document in range(band.first, band.last):
        its_classes = range(query.class_offsets[document], query.class_offsets[document + 1])
        copies, given = 0.0, band.sums[document - band.first]
        for j in its_classes:
            copies += query.copies[j]
        n_touched = -1 if summed else _spread(net, query, document, copies, sums, touched)
        for j in its_classes:
            target = query.classes[j]
            if band.low <= target < band.high:
                pair = _leave_out(net, query, document, target, query.copies[j], copies)
                if summed:
                    given[2 * (target - band.low)], given[2 * (target - band.low) + 1] = pair
                else:
                    sums[2 * target], sums[2 * target + 1] = pair
        for j in range(wanted_offsets[document], wanted_offsets[document + 1]):
            if band.low <= wanted[j] < band.high:
                top_down, bottom_up = _pathways(band, given, sums, net.divisors, wanted[j])
                wanted_values[j, 0], wanted_values[j, 1] = top_down, bottom_up
                wanted_values[j, 2] = _echo(top_down, bottom_up, net.p[wanted[j]])

        if summed:
            _estimate(given, net.shape[2 * band.low :], band.high - band.low, keys)
        elif n_touched < 0:
            _estimate(sums, net.shape, len(net.p), keys)
        else:
            _collect(sums, net.shape, touched[:n_touched], pairs, shapes)
            _estimate(pairs, shapes, n_touched, keys)
        own = range(entries.offsets[document], entries.offsets[document + 1])
        for j in own:
            own_scores[entries.classes[j]] = entries.scores[j]
            own_members[entries.classes[j]] = entries.members[j]
        if classes.shape[1]:
            ranked, its_values = classes[document], values[document]
            _select(net, calibration, band, given, n_touched, scratch, ranked, its_values)

        for j in own:
            own_scores[entries.classes[j]] = -1
        if n_touched < 0 and not summed:
            for i in range(len(sums)):
                sums[i] = 0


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
    spans, scores, before, cn, cl, _, _ = calibration
    for document in range(len(offsets) - 1):
        for i in range(offsets[document], offsets[document + 1]):
            own, member = np.float32(-1), False
            for j in range(entries.offsets[document], entries.offsets[document + 1]):
                if entries.classes[j] == classes[i]:
                    own, member = entries.scores[j], entries.members[j]
            nb, bs, bl = _counts(spans, scores, before, classes[i], echoes[i], own, member)
            out[i, 0], out[i, 1], out[i, 2], out[i, 3] = nb, bs, bl, _equation_6(nb, bs, bl, cn, cl)


@bare_kernel
def ceil(calibration: Calibration) -> None:
    """Write the calibration's tops and ceilings. They hold even without a document's own entry."""
    spans, scores, before, cn, cl, tops, ceilings = calibration
    none = np.float32(-1)
    for target in range(len(tops)):
        highest = scores[spans[target + 1] - 1] if spans[target + 1] > spans[target] else 0
        tops[target] = top = np.float32(highest).view(np.int32) >> LEVEL_SHIFT
        nb, bs = 0, 0
        for level in range(LEVELS):
            reached = level < top and level < LEVELS - 1
            least = np.int32((top - level) << LEVEL_SHIFT if reached else 0)
            counts = _counts(spans, scores, before, target, least.view(np.float32), none, False)
            ceilings[target, level] = 1.0001 * _equation_6(max(nb - 1, 0), bs, counts[2], cn, cl)
            nb, bs, _ = counts
