"""Which cells of a sparse matrix are observed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from enmf.kernels.sorting import gather, sort_by
from enmf.kernels.sparse import copy_rows, find_cells, keep_cells
from enmf.kernels.threads import readonly
from enmf.support.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Cells:
    """A CSR pattern, with sorted columns in each row.

    Values are kept apart, as arrays with one entry a cell, in this order.
    """

    indptr: Ints
    columns: Ints
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Cells:
        """The pattern of a CSR matrix whose columns are sorted."""
        shape = int(matrix.shape[0]), int(matrix.shape[1])
        return cls._trusted(matrix.indptr, matrix.indices, shape)

    @classmethod
    def _trusted(cls, indptr: Ints, columns: Ints, shape: tuple[int, int]) -> Cells:
        return cls(readonly(indptr, np.int64), readonly(columns, np.int32), shape)

    @classmethod
    def checked(cls, indptr: Ints, columns: Ints, shape: tuple[int, int]) -> Cells:
        """Cells from arrays that come from outside. The kernels would trust any index."""
        matrix = sparse.csr_array((np.ones(len(columns), bool), columns, indptr), shape)
        matrix.check_format(full_check=True)
        return cls.of(matrix)

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> Cells:
        return cls._trusted(np.zeros(shape[0] + 1, int), np.empty(0, int), shape)

    @classmethod
    def group(cls, rows: Ints, columns: Ints, shape: tuple[int, int]) -> tuple[Cells, Ints]:
        """The cells of distinct pairs, and for each cell the index of its pair."""
        rows_sorted = not np.any(rows[1:] < rows[:-1])
        if rows_sorted and np.all((columns[1:] > columns[:-1]) | (rows[1:] != rows[:-1])):
            indptr = np.searchsorted(rows, np.arange(shape[0] + 1, dtype=rows.dtype))
            return cls._trusted(indptr, columns, shape), np.arange(len(rows), dtype=np.int32)
        if 16 * len(rows) < shape[1]:  # As for a few guests, who would pay for every item below.
            order = np.lexsort([columns, rows]).astype(np.int32)
            indptr = np.searchsorted(rows[order], np.arange(shape[0] + 1))
            return cls._trusted(indptr, columns[order], shape), order
        # Two counting sorts, by column and then by row, beat sorting within each row.
        first = sort_by(columns, shape[1], rows)
        transposed = cls._trusted(first.indptr, first.values, (shape[1], shape[0]))
        second = sort_by(first.values, shape[0], transposed._each_row(), first.tags, rows_sorted)
        cells = cls._trusted(second.indptr, second.values, shape)
        if rows_sorted:  # Then the first sort left each column's rows in order.
            vars(cells).update(T=transposed, transposing_order=second.places)
        return cells, second.tags

    @classmethod
    def from_pairs(cls, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Cells:
        """The cells of pairs that may repeat; those with a negative index are left out."""
        known = (rows >= 0) & (columns >= 0)
        marks = np.ones(np.count_nonzero(known), bool)
        return cls.of(sparse.csr_array((marks, (rows[known], columns[known])), shape))

    @classmethod
    def of_keys(cls, keys: Ints, shape: tuple[int, int]) -> Cells:
        """The cells of pairs that may repeat, each given as `row * shape[1] + column`."""
        keys = np.sort(keys, kind="stable")
        keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
        indptr = np.searchsorted(keys, np.arange(shape[0] + 1) * shape[1])
        return cls._trusted(indptr, keys % shape[1], shape)

    @classmethod
    def diagonal(cls, size: int) -> Cells:
        return cls._trusted(np.arange(size + 1), np.arange(size), (size, size))

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def counts(self) -> Ints:
        """The number of cells in each row."""
        return np.diff(self.indptr)

    @cached_property
    def column_counts(self) -> Ints:
        """The number of cells in each column."""
        return self.T.counts

    @cached_property
    def rows(self) -> Ints:
        """Each cell's row."""
        return self._each_row()

    def _each_row(self) -> Ints:
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), self.counts)

    @cached_property
    def T(self) -> Cells:
        """The cells of the transposed matrix; `transpose_values` reorders values for it."""
        return Cells.of(self.matrix().T.tocsr())

    @cached_property
    def transposing_order(self) -> Ints:
        """For each cell of `T`, its position here."""
        by_column = sort_by(self.columns, self.shape[1], self._each_row())
        shape = self.shape[1], self.shape[0]
        vars(self).setdefault("T", self._trusted(by_column.indptr, by_column.values, shape))
        return by_column.tags

    def transpose_values(self, values: Array) -> Array:
        """Per-cell values in the order of `T`. One value stands for all, and stays."""
        if np.size(values) == 1:
            return values
        if len(values) != len(self):
            raise IndexError("the values do not match the cells")
        return gather(values, self.transposing_order)

    def matrix(self, values: Array | None = None) -> sparse.csr_array:
        """A SciPy matrix with these cells, which hold `values` or else True."""
        values = np.ones(len(self), bool) if values is None else values
        return sparse.csr_array((values, self.columns, self.indptr.astype(np.int32)), self.shape)

    def positions(self, rows: Ints) -> Ints:
        """The positions of all cells of the given rows, row after row."""
        counts = self.counts[rows]
        shifts = self.indptr[rows] - (np.cumsum(counts) - counts)
        positions = np.repeat(shifts, counts)
        positions += np.arange(len(positions))
        return positions

    def take_rows(self, rows: Ints) -> Cells:
        """The matrix of the given rows; `positions(rows)` picks its values."""
        indptr = np.concatenate([[0], np.cumsum(self.counts[rows])])
        return self._trusted(indptr, self.columns[self.positions(rows)], (len(rows), self.shape[1]))

    def span(self, rows: slice) -> tuple[Cells, slice]:
        """The matrix of a range of rows, and the range of their cells."""
        indptr = self.indptr[rows.start : rows.stop + 1]
        cells, shape = slice(int(indptr[0]), int(indptr[-1])), (len(indptr) - 1, self.shape[1])
        return self._trusted(indptr - indptr[0], self.columns[cells], shape), cells

    def padded_rows(self, rows: Ints, values: Floats) -> tuple[Ints, Ints, Floats]:
        """Each cell of the given rows as its place in `rows`, its column and its value.

        They are padded to `padded_size` with cells in column -1. One value stands for all.
        """
        size = padded_size(int(self.counts[rows].sum())) if len(rows) else 0
        places, columns = np.zeros(size, np.int32), np.full(size, -1, np.int32)
        picked = np.zeros(size if len(values) > 1 else 0, np.float32)
        inputs = self.indptr, self.columns, readonly(values), readonly(rows, np.int32)
        copy_rows(*inputs, places, columns, picked)
        return places, columns, picked if len(values) > 1 else values

    def where(self, keep: Array) -> Cells:
        """The cells for which `keep` is true."""
        if len(keep) != len(self):
            raise IndexError("the mask does not match the cells")
        indptr, kept = np.zeros_like(self.indptr), np.count_nonzero(keep)
        columns = np.empty(kept + 1, np.int32)
        keep_cells(self.indptr, self.columns, readonly(keep, bool), indptr, columns)
        return self._trusted(indptr, columns[:kept], self.shape)

    def resized(self, shape: tuple[int, int]) -> Cells:
        """The same cells in a larger matrix."""
        indptr = np.pad(self.indptr, (0, shape[0] - self.shape[0]), "edge")
        return self._trusted(indptr, self.columns, shape)

    def union(self, other: Cells) -> Cells:
        return Cells.of(self.matrix() + other.matrix())

    def find(self, rows: Ints, columns: Ints) -> Ints:
        """Each pair's position among the cells; -1 if it is not one, or has a negative index."""
        if len(rows) != len(columns) or np.max(rows, initial=-1) >= self.shape[0]:
            raise IndexError("the pairs do not fit the matrix")
        found = np.empty(len(rows), np.int64)
        pairs = readonly(rows, np.int32), readonly(columns, np.int32)
        find_cells(self.indptr, self.columns, *pairs, found)
        return found


def padded_size(size: int) -> int:
    """`size` rounded up to a power of two or 1.5 times one: XLA compiles once for each shape."""
    power = 1 << max(size - 1, 255).bit_length()
    return power * 3 // 4 if size <= power * 3 // 4 else power


def part_of(values: Any, span: slice | Ints) -> Any:
    """`values[span]`, where one value stands for that value everywhere."""
    return values if np.shape(values)[:1] in ((), (1,)) else values[span]
