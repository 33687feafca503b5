"""Negative sampling, and the scores of sampled pairs with their gradients."""

from typing import Any

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.simd import at, dot, load, prefetch, store, zeros
from enmf.support.arrays import Floats, Ints

_AHEAD = 8


@helper
def _random_halves(counter: int) -> tuple[int, int]:
    """Two 32-bit numbers, by SplitMix64. A counter, unlike a stream, is the same on any thread."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return int(np.int64(bits >> np.uint64(32))), int(np.int64(bits & np.uint64(0xFFFFFFFF)))


@helper
def _missing_column(columns: Ints, begin: int, end: int, rank: int) -> int:
    """The column with `rank` others before it, of those that are not in `columns[begin:end]`."""
    low, count = begin, end - begin
    while count > 1:
        half = count >> 1
        low += half * (columns[np.uintp(low + half)] - (low + half - begin) <= rank)
        count -= half
    return rank + low - begin + (columns[np.uintp(low)] - (low - begin) <= rank)


@kernel
def deal(
    indptr: Ints,
    columns: Ints,
    width: int,
    shifts: Ints,
    seed: int,
    out_rows: Ints,
    out_columns: Ints,
    first: int,
    last: int,
) -> None:
    """Deal each run of cells to the batches, from batch `shifts[run]` on, with their negatives."""
    batches, per_cell, _ = out_columns.shape
    observed = np.zeros(width, np.bool_)
    for row in range(first, last):
        begin, end = indptr[row], indptr[row + 1]
        missing = width - (end - begin)
        for j in range(begin, end):
            observed[np.uint32(columns[np.uintp(j)])] = True
        run, offset = divmod(begin, batches)
        for j in range(begin, end):
            place, shifted = np.uintp(run), offset + shifts[np.uintp(run)]
            batch = np.uintp(shifted - batches * (shifted >= batches))
            out_rows[batch, place], out_columns[batch, 0, place] = row, columns[np.uintp(j)]
            for draw in range(1, per_cell):
                guess, second = _random_halves(seed + j * per_cell + draw)
                column = (guess * width) >> 32
                # A second draw, among the missing columns alone, keeps the choice uniform.
                if observed[np.uintp(column)]:
                    rank = (second * missing) >> 32
                    column = _missing_column(columns, begin, end, rank) if missing else -1
                out_columns[batch, draw, place] = column
            run, offset = (run + 1, 0) if offset + 1 == batches else (run, offset + 1)
        for j in range(begin, end):
            observed[np.uint32(columns[np.uintp(j)])] = False


@kernel
def scores(
    width: Any,
    tables: tuple[Floats, Floats],
    rows: Ints,
    columns: Ints,
    out: Floats,
    first: int,
    last: int,
) -> float:
    """Fill `out` for a range of samples, and return the squared lengths of their vectors."""
    left, right = tables
    squares = zeros(width)
    for j in range(first, last):
        p = load(width, left, np.uint32(rows[j]), 0)
        prefetch(width, left, at(rows, j + _AHEAD), 0)
        if columns[0, j] >= 0:
            squares += p * p
        for draw in range(len(columns)):
            prefetch(width, right, columns[draw, min(j + _AHEAD, last - 1)], 0)
            column = columns[draw, j]
            out[draw, j] = 0
            if column >= 0:
                q = load(width, right, column, 0)
                out[draw, j] = dot(p, q)
                squares += q * q
    return dot(squares, zeros(width) + 1)


@kernel
def add_gradients(
    width: Any,
    tables: tuple[Floats, Floats],
    rows: Ints,
    columns: Ints,
    slopes: Floats,
    decay: float,
    gradients: tuple[Floats, Floats],
    first: int,
    last: int,
) -> None:
    """`slopes` is the gradient of the scores, and `decay` twice that of the squared lengths."""
    (left, right), (left_gradient, right_gradient) = tables, gradients
    for j in range(first, last):
        row = np.uint32(rows[j])
        p, p_gradient = load(width, left, row, 0), load(width, left_gradient, row, 0)
        if columns[0, j] >= 0:
            p_gradient += decay * p
        for draw in range(len(columns)):
            column, ahead = columns[draw, j], columns[draw, min(j + _AHEAD, last - 1)]
            prefetch(width, right, ahead, 0)
            prefetch(width, right_gradient, ahead, 0)
            if column >= 0:
                q, slope = load(width, right, column, 0), slopes[draw, j]
                p_gradient += slope * q
                q_gradient = load(width, right_gradient, column, 0) + slope * p + decay * q
                store(right_gradient, column, 0, q_gradient)
        store(left_gradient, row, 0, p_gradient)
