"""Vector operations that LLVM does not find by itself, in its portable vector types.

They are compiled into the kernels that use them. numba's cache does not see this file: after
editing it, touch those.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from echosql.types import Array

WIDTH = 64
"""The classes in a tile."""
MASK = 32
"""The keys that ``between`` compares."""
LANES = 16
"""The length of the rows that ``add_lanes`` and ``sum_lanes`` add."""
TILE_ROWS, TILE_COLUMNS = 4, 24
"""The part of a product that ``add_product`` holds in registers."""

intrinsic: Callable[..., Any] = extending.intrinsic
"""Callers leave out the first argument, which type checkers cannot know."""

FLOAT, INT = ir.FloatType(), ir.IntType(32)


def aligned(*shape: int) -> Array:
    """float32 zeros that start on a cache line, so that no row of ``LANES`` straddles two."""
    size = int(np.prod(shape))
    room = np.zeros(size + LANES, np.float32)
    return room[-room.ctypes.data // 4 % LANES :][:size].reshape(shape)


class _Writer:
    """Writes the instructions of one call."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def cell(self, data: Any, at: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(data, [at]), kind.as_pointer())

    def load(self, data: Any, at: Any, kind: Any) -> Any:
        return self.builder.load(self.cell(data, at, kind), align=4)

    def store(self, data: Any, at: Any, value: Any) -> None:
        self.builder.store(value, self.cell(data, at, value.type), align=4)

    def vector(self, values: list[Any]) -> Any:
        result = ir.VectorType(values[0].type, len(values))(None)
        for lane, value in enumerate(values):
            result = self.builder.insert_element(result, value, INT(lane))
        return result

    def lanes(self, first: Any, second: Any, chosen: Iterable[int]) -> Any:
        chosen = list(chosen)
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT, len(chosen))(chosen))

    def repeat(self, value: Any, times: int) -> Any:
        one = self.vector([value])
        return self.lanes(one, one, [0] * times)

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, values)

    def multiply_add(self, first: Any, second: Any, onto: Any) -> Any:
        name = f"fmuladd.v{onto.type.count}{onto.type.element.intrinsic_name}"
        return self.call(name, onto.type, first, second, onto)


def _written_by(write: Callable[..., Any]) -> Callable[..., Any]:
    def generate(*call: Any) -> Any:
        writer = _Writer(*call)
        return write(writer, *writer.arguments)

    return generate


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start loading ``array.flat[at]``, which need not exist."""

    def write(w: _Writer, data: Any, at: Any) -> None:
        cell = w.cell(data, at, ir.IntType(8))
        w.call("prefetch.p0", ir.VoidType(), cell, INT(0), INT(2), INT(1))

    return types.void(array, types.int64), _written_by(write)


@intrinsic
def add_pair(typing: Any, sums: Any, pair: Any, first: Any, second: Any, mass: Any) -> Any:
    """``sums.flat[2 * pair : 2 * pair + 2] += (first, second) * mass``"""

    def write(w: _Writer, data: Any, pair: Any, first: Any, second: Any, mass: Any) -> None:
        at, factors = w.builder.add(pair, pair), w.vector([first, second])
        before = w.load(data, at, factors.type)
        w.store(data, at, w.multiply_add(factors, w.repeat(mass, 2), before))

    return types.void(sums, types.int64, *[sums.dtype] * 3), _written_by(write)


@intrinsic
def add_lanes(typing: Any, sums: Any, row: Any, terms: Any, other: Any, factor: Any) -> Any:
    """``sums[row] += terms[other] * factor``"""

    def write(w: _Writer, sums: Any, row: Any, terms: Any, other: Any, factor: Any) -> None:
        kind = ir.VectorType(factor.type, LANES)
        at, source = (w.builder.mul(number, number.type(LANES)) for number in (row, other))
        added, before = w.load(terms, source, kind), w.load(sums, at, kind)
        w.store(sums, at, w.multiply_add(added, w.repeat(factor, LANES), before))

    return types.void(sums, types.int64, terms, types.int64, sums.dtype), _written_by(write)


@intrinsic
def sum_lanes(
    typing: Any, terms: Any, rows: Any, factors: Any, start: Any, stop: Any, out: Any
) -> Any:
    """``out[0] = factors[start:stop] @ terms[rows[start:stop]]``, summed in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        w, kinds = _Writer(context, builder, signature, arguments), signature.args
        terms, rows, factors, start, stop, out = w.arguments
        number, lanes = start.type, ir.VectorType(FLOAT, LANES)
        chains = [cgutils.alloca_once_value(builder, lanes(None)) for _ in range(2)]

        def add(at: Any) -> None:
            row, factor = (builder.load(builder.gep(data, [at])) for data in (rows, factors))
            row = builder.mul(context.cast(builder, row, kinds[1].dtype, kinds[3]), number(LANES))
            factor = w.repeat(context.cast(builder, factor, kinds[2].dtype, types.float32), LANES)
            # The sums change places, so that no addition waits for the one before.
            waiting, ready = (builder.load(chain) for chain in chains)
            builder.store(w.multiply_add(w.load(terms, row, lanes), factor, ready), chains[0])
            builder.store(waiting, chains[1])

        with cgutils.for_range_slice(builder, start, stop, number(1)) as (at, _):
            add(at)
        w.store(out, number(0), builder.fadd(*map(builder.load, chains)))

    return types.void(terms, rows, factors, types.int64, types.int64, out), generate


@intrinsic
def byte_dots(typing: Any, left: Any, row: Any, right: Any, others: Any) -> Any:
    """``left[row] @ right[other]`` for each of a tuple of rows, of C-contiguous int8 matrices."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        w, add, mul = _Writer(context, builder, signature, arguments), builder.add, builder.mul
        left, row, right, others = w.arguments
        shape = context.make_array(signature.args[0])(context, builder, arguments[0]).shape
        length, number = cgutils.unpack_tuple(builder, shape)[1], row.type
        own = builder.gep(left, [mul(row, length)])
        rows = [
            builder.gep(right, [mul(it, length)]) for it in cgutils.unpack_tuple(builder, others)
        ]
        pairs, sums = ir.VectorType(ir.IntType(16), 16), ir.VectorType(INT, 8)

        def halves(data: Any, at: Any) -> list[Any]:
            """The even and the odd of 32 bytes. Shifts part them faster than shuffles would."""
            both, by = builder.load(w.cell(data, at, pairs), align=1), pairs([8] * 16)
            wide = ir.VectorType(INT, 16)
            return [
                builder.sext(builder.ashr(it, by), wide) for it in (builder.shl(both, by), both)
            ]

        totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in rows]
        whole = builder.and_(length, number(-32))
        with cgutils.for_range_slice(builder, number(0), whole, number(32)) as (at, _):
            mine = halves(own, at)
            for data, total in zip(rows, totals, strict=True):
                for terms in map(mul, mine, halves(data, at)):
                    paired = add(*(w.lanes(terms, terms, range(side, 16, 2)) for side in (0, 1)))
                    builder.store(add(builder.load(total), paired), total)
        found = [w.call("vector.reduce.add.v8i32", INT, builder.load(it)) for it in totals]
        totals = [cgutils.alloca_once_value(builder, it) for it in found]
        with cgutils.for_range_slice(builder, whole, length, number(1)) as (at, _):
            for data, total in zip(rows, totals, strict=True):
                both = (
                    builder.sext(builder.load(builder.gep(it, [at])), INT) for it in (own, data)
                )
                builder.store(add(builder.load(total), mul(*both)), total)
        return context.make_tuple(builder, signature.return_type, list(map(builder.load, totals)))

    if not left.layout == right.layout == "C":
        return None
    rows, result = (types.UniTuple(kind, len(others)) for kind in (types.int64, types.int32))
    return result(left, types.int64, right, rows), generate


@intrinsic
def between(typing: Any, keys: Any, start: Any, low: Any, high: Any) -> Any:
    """A bit for each of the next ``MASK`` keys: whether ``low <= key < high``."""

    def write(w: _Writer, data: Any, start: Any, low: Any, high: Any) -> Any:
        row, compare = w.load(data, start, ir.VectorType(FLOAT, MASK)), w.builder.fcmp_ordered
        above, below = (
            compare(">=", row, w.repeat(low, MASK)),
            compare("<", row, w.repeat(high, MASK)),
        )
        return w.builder.bitcast(w.builder.and_(above, below), ir.IntType(MASK))

    return types.uint32(keys, types.int64, types.float32, types.float32), _written_by(write)


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def write(w: _Writer, bits: Any) -> Any:
        return w.builder.cttz(bits, ir.IntType(1)(0))

    return types.int64(types.int64), _written_by(write)


@intrinsic
def combine(typing: Any, tile: Any, rows: Any, factors: Any, out: Any, at: Any) -> Any:
    """``out.flat[at:] = (tile[rows].T @ factors[:, :2]).flat``, summed in registers.

    The result goes past the cache, which the tiles need, and must start on a cache line.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        w = _Writer(context, builder, signature, arguments)
        tile, rows, factors, out, at = w.arguments
        n = context.make_array(signature.args[1])(context, builder, arguments[1]).nitems
        row = ir.VectorType(FLOAT, WIDTH)
        sums = [cgutils.alloca_once_value(builder, row(None)) for _ in range(2)]
        with cgutils.for_range(builder, n) as loop:
            number = builder.zext(w.load(rows, loop.index, INT), at.type)
            masses = w.load(tile, builder.mul(number, at.type(WIDTH)), row)
            both = w.load(factors, builder.add(loop.index, loop.index), ir.VectorType(FLOAT, 2))
            for side, total in enumerate(sums):
                factor = w.lanes(both, both, [side] * WIDTH)
                builder.store(w.multiply_add(masses, factor, builder.load(total)), total)
        alternating = (lane // 2 + lane % 2 * WIDTH for lane in range(2 * WIDTH))
        pairs = w.lanes(builder.load(sums[0]), builder.load(sums[1]), alternating)
        stored = builder.store(pairs, w.cell(out, at, pairs.type), align=64)
        stored.set_metadata("nontemporal", builder.module.add_metadata([INT(1)]))

    return types.void(tile, rows, factors, out, types.int64), generate


@intrinsic
def add_product(typing: Any, left: Any, right: Any, out: Any) -> Any:
    """``out += left @ right``, for small matrices. Each cell is summed in order.

    ``left`` may have any strides. The others are C-contiguous, and their columns number a multiple
    of ``TILE_COLUMNS``.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        w, add, mul = _Writer(context, builder, signature, arguments), builder.add, builder.mul
        left, right, out = w.arguments
        first, second = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1)
        )
        n_rows, depth = cgutils.unpack_tuple(builder, first.shape)
        down, across = (
            builder.sdiv(stride, first.itemsize)
            for stride in cgutils.unpack_tuple(builder, first.strides)
        )
        width, number = cgutils.unpack_tuple(builder, second.shape)[1], n_rows.type
        scalar = context.get_value_type(signature.args[2].dtype)
        last = add(n_rows, number(-1))
        # LLVM keeps a vector whole only if its length is a power of two.
        pieces = [(0, ir.VectorType(scalar, 16)), (16, ir.VectorType(scalar, TILE_COLUMNS - 16))]
        with (
            cgutils.for_range_slice(builder, number(0), n_rows, number(TILE_ROWS)) as (top, _),
            cgutils.for_range_slice(builder, number(0), width, number(TILE_COLUMNS)) as (column, _),
        ):
            # Rows past the end repeat the last, and write the same values.
            rows = [w.call("smin.i64", number, add(top, number(i)), last) for i in range(TILE_ROWS)]
            tile = [(row, add(column, number(at)), kind) for row in rows for at, kind in pieces]
            sums = [
                cgutils.alloca_once_value(builder, w.load(out, add(mul(row, width), at), kind))
                for row, at, kind in tile
            ]
            with cgutils.for_range(builder, depth) as loop:
                for (row, at, kind), total in zip(tile, sums, strict=True):
                    terms = w.load(right, add(mul(loop.index, width), at), kind)
                    factor = w.load(left, add(mul(row, down), mul(loop.index, across)), scalar)
                    factors = w.repeat(factor, kind.count)
                    builder.store(w.multiply_add(terms, factors, builder.load(total)), total)
            for (row, at, _), total in zip(tile, sums, strict=True):
                w.store(out, add(mul(row, width), at), builder.load(total))

    return types.void(left, right, out), generate
