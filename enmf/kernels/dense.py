"""Products of a tall table and a small matrix, a shape at which BLAS and Eigen are slow.

Each works on four rows at a time, so that a vector that is loaded once is used four times.
"""

from typing import Any

import numpy as np
from llvmlite import binding

from enmf.kernels import threads
from enmf.kernels.compiling import helper, kernel
from enmf.kernels.simd import Width, at, half, load, prefetch, store, zeros
from enmf.support.arrays import Array, Floats, Ints

CHUNK = 64
"""Rows that stay in the first-level cache while a kernel makes several passes over them."""

NEAR_FLOATS = 1 << 18
"""A table of more floats does not fit in a core's own cache."""

_FEATURES = binding.get_host_cpu_features()

STRIP = 64 if _FEATURES.get("avx512f") else 16
"""Columns of which four rows fit in the registers."""

HAS_HALVES = any(_FEATURES.get(name) for name in ("f16c", "fp-armv8"))
"""Whether the processor converts 16-bit floats."""


@helper
def strip_columns(dim: int) -> int:
    """Wide tables are cut into strips of so many columns."""
    return dim if dim % STRIP else STRIP


def strip_of(dim: int) -> Width:
    return Width(strip_columns.py_func(dim))


@helper
def row_times(width: Any, left: Floats, row: int, right: Floats, top: int, column: int) -> Any:
    """`left[row]` times the block of `right` whose corner is at (top, column)."""
    product = zeros(width)
    for f in range(left.shape[1]):
        product += left[row, f] * load(width, right, top + f, column)
    return product


@helper
def four_rows_times(
    width: Any, left: Floats, rows: tuple[int, ...], right: Floats, top: int, column: int
) -> Any:
    """`row_times` for four rows."""
    a = b = c = d = zeros(width)
    for f in range(left.shape[1]):
        shared = load(width, right, top + f, column)
        a += left[rows[0], f] * shared
        b += left[rows[1], f] * shared
        c += left[rows[2], f] * shared
        d += left[rows[3], f] * shared
    return a, b, c, d


@helper
def next_four(first: int, last: int) -> tuple[int, int, int, int]:
    """Four numbers from `first` on; the one before `last` repeats if there are too few."""
    return first, min(first + 1, last - 1), min(first + 2, last - 1), min(first + 3, last - 1)


@helper
def _add_block(
    width: Any, total: Floats, first: int, column: int, table: Floats, rows: Ints, scales: Floats
) -> None:
    """`add_outer_products` for four rows of `total`, in `width` columns."""
    f, g, h, i = next_four(first, len(total))
    a, b = load(width, total, f, column), load(width, total, g, column)
    c, d = load(width, total, h, column), load(width, total, i, column)
    for j in range(len(rows)):
        row = np.uint32(rows[j])
        shared = scales[j] * load(width, table, row, column)
        a += table[row, np.uintp(f)] * shared
        b += table[row, np.uintp(g)] * shared
        c += table[row, np.uintp(h)] * shared
        d += table[row, np.uintp(i)] * shared
    store(total, f, column, a)
    store(total, g, column, b)
    store(total, h, column, c)
    store(total, i, column, d)


@helper
def add_outer_products(
    strip: Any, total: Floats, table: Floats, rows: Ints, scales: Floats
) -> None:
    """Add the sum over j of `scales[j] * outer(table[rows[j]], table[rows[j]])` to `total`.

    Only the upper triangle is right: most of the work on the lower one is skipped.
    """
    dim = len(total)
    if dim % STRIP:
        for first in range(0, dim, 4):
            _add_block(strip, total, first, 0, table, rows, scales)
        return
    for column in range(0, dim, STRIP):
        middle = column + STRIP // 2
        for first in range(0, middle, 4):
            _add_block(strip, total, first, column, table, rows, scales)
        for first in range(middle, column + STRIP, 4):
            _add_block(half(strip), total, first, middle, table, rows, scales)


@kernel
def gram_of_rows(strip: Any, table: Floats, weights: Floats, first: int, last: int) -> Floats:
    total = np.zeros((table.shape[1], table.shape[1]), np.float32)
    rows, scales = np.empty(CHUNK, np.int32), np.empty(CHUNK, np.float32)
    for start in range(first, last, CHUNK):
        count = min(CHUNK, last - start)
        for j in range(count):
            rows[j], scales[j] = start + j, at(weights, start + j)
        add_outer_products(strip, total, table, rows[:count], scales)
    for f in range(len(total)):
        for g in range(f):
            total[f, g] = total[g, f]
    return total


@kernel
def multiply_rows(
    strip: Any, table: Floats, weights: Floats, matrix: Floats, out: Floats, first: int, last: int
) -> None:
    """`out[r] = weights[r] * table[r] @ matrix` for a range of rows."""
    dim = matrix.shape[1]
    for top in range(first, last, CHUNK):
        for column in range(0, dim, strip_columns(dim)):
            for start in range(top, min(top + CHUNK, last), 4):
                rows = next_four(start, last)
                for ahead in range(start + 16, start + 20):
                    prefetch(strip, table, ahead, column)
                    prefetch(strip, out, ahead, column)
                products = four_rows_times(strip, table, rows, matrix, 0, column)
                for j in range(4):
                    store(out, rows[j], column, at(weights, rows[j]) * products[j])


@kernel
def gram_and_product(
    strip: Any, table: Floats, weights: Floats, matrix: Floats, out: Floats, first: int, last: int
) -> Floats:
    """`gram_of_rows` and `multiply_rows`, a block at a time so that memory is read only once."""
    total = np.zeros_like(matrix)
    for start in range(first, last, 16 * CHUNK):
        end = min(start + 16 * CHUNK, last)
        multiply_rows(strip, table, weights, matrix, out, start, end)
        part = gram_of_rows(strip, table, weights, start, end)
        for f in range(len(total)):
            for g in range(len(total)):
                total[f, g] += part[f, g]
    return total


def gram(table: Floats, weights: Floats) -> Floats:
    """The sum over rows of `weights[r] * outer(table[r], table[r])`."""
    rows, dim = table.shape
    bounds = threads.even_ranges(rows, dim * dim)
    arguments = strip_of(dim), threads.readonly(table), threads.readonly(weights)
    return np.add.reduce(threads.run(gram_of_rows, bounds, *arguments))


@kernel
def _copy_rows(width: Any, table: Floats, out: Array, first: int, last: int) -> None:
    for row in range(first, last):
        store(out, row, 0, load(width, table, row, 0))


def in_whole_lines(table: Floats, reads: int, spare: Any = 0.0) -> Floats:
    """A table of which rows are to be read at random `reads` times, laid out for that.

    If it pays, this is a copy whose rows start on cache lines, with one more column for `spare`.
    """
    rows, dim = table.shape
    if not dim % 16 or table.size <= NEAR_FLOATS or reads < 8 * rows:
        return table
    out = _copy(table, threads.aligned_table(rows, dim + -dim % 16))
    out[:, dim] = spare
    return threads.readonly(out)


def halves(table: Floats) -> Array:
    """The table in 16-bit floats, as `simd.load` reads them: half the bytes, to three digits."""
    rows, dim = table.shape
    out = threads.aligned_table(rows, (dim + -dim % 16) // 2).view(np.uint16)
    return threads.readonly(_copy(table, out), np.uint16)


def _copy(table: Floats, out: Array) -> Array:
    rows, dim = table.shape
    threads.run(_copy_rows, threads.even_ranges(rows, 8 * dim), Width(dim), table, out)
    return out
