"""Products whose rows are as long as the catalogue, for models with an item-by-item matrix."""

import numpy as np

from enmf.kernels import item_item as kernels
from enmf.kernels import threads
from enmf.kernels.cells import Cells
from enmf.kernels.simd import Width
from enmf.support.arrays import Floats, Ints


def sparse_sparse(left: Cells, right: Cells, values: Floats | float = 1.0) -> Floats:
    """The dense product of a 0/1 matrix and the matrix with `values` at the cells of `right`."""
    _check_inner_sizes(left, right.shape[0])
    out = threads.aligned_table(left.shape[0], right.shape[1])
    inputs = _pattern(left), _pattern(right), threads.readonly(values)
    threads.run(kernels.sparse_sparse, _ranges(left, right), *inputs, out)
    return out


def sparse_wide(left: Cells, table: Floats) -> Floats:
    """A 0/1 matrix times a table that is too wide for `ops.sparse_dense`."""
    _check_inner_sizes(left, len(table))
    if (width := table.shape[1]) < kernels.STRIP:
        return left.matrix() @ table
    out = threads.aligned_table(left.shape[0], width)
    inputs = Width(kernels.STRIP), _pattern(left), threads.readonly(table)
    threads.run(
        kernels.sparse_wide, threads.balanced_ranges(left.indptr, width, width), *inputs, out
    )
    return out


def nearest_columns(cells: Cells, k: int, shrinkage: float) -> tuple[Ints, Floats]:
    """For each column of a 0/1 matrix, the k most similar others and their similarities, unsorted.

    Columns with n_i and n_j cells, c of them in shared rows, have the similarity
    `c / (sqrt(n_i * n_j) + shrinkage)`. Of equals the later one is kept. Spare places hold zeros.
    """
    shape = cells.shape[1], k
    found = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    lengths = threads.readonly(np.sqrt(np.maximum(cells.column_counts, 1)))
    inputs = _pattern(cells.T), _pattern(cells), lengths, np.float32(shrinkage)
    threads.run(kernels.nearest, _ranges(cells.T, cells, 16 * k), *inputs, *found)
    return found


def _pattern(cells: Cells) -> kernels.Pattern:
    return cells.indptr, cells.columns


def _ranges(left: Cells, right: Cells, terms_per_row: int = 0) -> list[int]:
    """Ranges of `left`'s rows whose products with `right` have equally many terms."""
    terms = np.append(0, np.cumsum(left.matrix() @ right.counts))
    return threads.balanced_ranges(terms, 16, 16 * terms_per_row + right.shape[1])


def _check_inner_sizes(left: Cells, rows: int) -> None:
    if left.shape[1] != rows:
        raise IndexError(f"cannot multiply a matrix of {left.shape} by one with {rows} rows")
