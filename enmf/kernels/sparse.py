"""Products with a sparse matrix, and look-ups in one."""

from typing import Any

import numpy as np

from enmf.kernels.compiling import kernel
from enmf.kernels.simd import at, dot, load, prefetch, store, zeros
from enmf.support.arrays import Floats, Ints, Mask


@kernel
def cell_scores(
    width: Any,
    indptr: Ints,
    columns: Ints,
    left: Floats,
    right: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None:
    for row in range(first, last):
        p = load(width, left, row, 0)
        for j in range(indptr[row], indptr[row + 1]):
            prefetch(width, right, at(columns, j + 12), 0)
            out[np.uintp(j)] = dot(p, load(width, right, columns[np.uintp(j)], 0))


@kernel
def sparse_dense(
    width: Any,
    indptr: Ints,
    columns: Ints,
    values: Floats,
    table: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None:
    for row in range(first, last):
        total = zeros(width)
        for j in range(indptr[row], indptr[row + 1]):
            prefetch(width, table, at(columns, j + 12), 0)
            total += at(values, j) * load(width, table, columns[np.uintp(j)], 0)
        store(out, row, 0, total)


@kernel
def find_cells(indptr: Ints, sorted_columns: Ints, rows: Ints, columns: Ints, out: Ints) -> None:
    """Each pair's position among the cells, or -1."""
    for j in range(len(rows)):
        out[j] = -1
        if rows[j] >= 0:
            low, end = indptr[rows[j]], indptr[rows[j] + 1]
            high = end
            while low < high:
                middle = (low + high) >> 1
                if sorted_columns[middle] < columns[j]:
                    low = middle + 1
                else:
                    high = middle
            if low < end and sorted_columns[low] == columns[j]:
                out[j] = low


@kernel
def copy_rows(
    indptr: Ints,
    columns: Ints,
    values: Floats,
    rows: Ints,
    out_places: Ints,
    out_columns: Ints,
    out_values: Floats,
) -> None:
    """Write the given rows' cells one after another; the values only if there is room."""
    done = 0
    for place in range(len(rows)):
        begin = indptr[rows[place]]
        count = indptr[rows[place] + 1] - begin
        for j in range(count):
            out_places[np.uintp(done + j)] = place
            out_columns[np.uintp(done + j)] = columns[np.uintp(begin + j)]
        for j in range(count if len(out_values) else 0):
            out_values[np.uintp(done + j)] = values[np.uintp(begin + j)]
        done += count


@kernel
def keep_cells(
    indptr: Ints, columns: Ints, keep: Mask, out_indptr: Ints, out_columns: Ints
) -> None:
    """Write the pattern of the kept cells. It needs one spare column, which saves a branch."""
    done = 0
    for row in range(len(indptr) - 1):
        for j in range(indptr[row], indptr[row + 1]):
            out_columns[np.uintp(done)] = columns[np.uintp(j)]
            done += keep[np.uintp(j)]
        out_indptr[row + 1] = done
