"""Products of a sparse matrix with one whose rows are as long as the catalogue."""

from typing import Any

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.simd import at, load, prefetch, store, zeros
from enmf.kernels.top_k import replace_worst
from enmf.support.arrays import Floats, Ints

STRIP = 64

Pattern = tuple[Ints, Ints]  # A CSR matrix's indptr and columns.


@helper
def _add_rows(left: Pattern, row: int, right: Pattern, values: Floats, total: Floats) -> int:
    """Add the rows of `right` that a row of `left` names. Returns the number of terms."""
    indptr, columns = right
    terms = np.intp(0)
    for middle in left[1][left[0][row] : left[0][row + 1]]:
        begin, end = np.uintp(indptr[middle]), np.uintp(indptr[middle + 1])
        terms += np.intp(end - begin)
        if len(values) == 1:
            value = values[0]
            for j in range(begin, end):
                total[np.uint32(columns[j])] += value
        else:
            for j in range(begin, end):
                total[np.uint32(columns[j])] += values[j]
    return int(terms)


@kernel
def sparse_sparse(
    left: Pattern, right: Pattern, values: Floats, out: Floats, first: int, last: int
) -> None:
    for row in range(first, last):
        out[row] = 0
        _add_rows(left, row, right, values, out[row])


@kernel
def sparse_wide(
    strip: Any, left: Pattern, table: Floats, out: Floats, first: int, last: int
) -> None:
    """A strip of the table's columns at a time, which stays in the cache for all the rows."""
    (indptr, columns), width = left, table.shape[1]
    for start in range(0, width, STRIP):
        column = min(start, width - STRIP)  # The last strip may overlap the one before it.
        for row in range(first, last):
            total = zeros(strip)
            for j in range(indptr[row], indptr[row + 1]):
                prefetch(strip, table, at(columns, j + 12), column)
                total += load(strip, table, columns[np.uintp(j)], column)
            store(out, row, column, total)


@kernel
def nearest(
    by_column: Pattern,
    by_row: Pattern,
    lengths: Floats,
    shrinkage: float,
    neighbours: Ints,
    similarities: Floats,
    first: int,
    last: int,
) -> None:
    """Keep each column's most similar others in a heap, which starts full of zeros."""
    count, k = neighbours.shape
    shared, one = np.zeros(count, np.float32), np.ones(1, np.float32)
    everything = np.arange(count, dtype=np.int32)
    for own in range(first, last):
        rows = by_column[1][by_column[0][own] : by_column[0][own + 1]]
        # Scan all the counts, or walk the rows again, whichever is shorter.
        scan = _add_rows(by_column, own, by_row, one, shared) > count
        shared[own] = 0
        for row in rows[:1] if scan else rows:
            for other in everything if scan else by_row[1][by_row[0][row] : by_row[0][row + 1]]:
                j = np.uint32(other)
                similarity = shared[j] / (lengths[own] * lengths[j] + shrinkage)
                shared[j], floor = 0, similarities[own, 0]
                if similarity > floor or (similarity == floor > 0 and other > neighbours[own, 0]):
                    replace_worst(similarities, neighbours, own, k, similarity, other)
