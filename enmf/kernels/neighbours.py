"""Similarities between the rows of a sparse matrix, for building graphs before training."""

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.support.arrays import Floats, Ints

Compressed = tuple[Ints, Ints, Floats]
"""A CSR matrix: indptr, columns, values."""

_JITTER = 1e-10  # Below the gaps between float32 similarities.


@kernel
def path_sim(
    matrix: Compressed,
    transposed: Compressed,
    squares: Floats,
    rows: Ints,
    out: Floats,
    first: int,
    last: int,
) -> None:
    """2 x.y / (x.x + y.y) for each x of `rows` and every row y; 0 for x itself."""
    indptr, columns, values = matrix
    starts, others, other_values = transposed
    for place in range(first, last):
        row, products = rows[place], out[place]
        products[:] = 0
        for j in range(indptr[row], indptr[row + 1]):
            twice = np.float32(2) * values[j]
            for cell in range(np.uintp(starts[columns[j]]), np.uintp(starts[columns[j] + 1])):
                products[np.uintp(others[cell])] += twice * other_values[cell]
        own = max(squares[row], np.float32(1e-30))
        for other in range(len(products)):
            products[other] /= own + squares[other]
        products[row] = 0


@helper
def _jitter(row: int, column: int) -> float:
    """A scrambled number below `_JITTER`, the same for a pair in either order."""
    mixed = np.uint64(row + 1) * np.uint64(column + 1) + np.uint64(row + column << 32)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(mixed >> np.uint64(40)) * (_JITTER / 2**24)


@kernel
def largest(block: Floats, rows: Ints, out: Ints, first: int, last: int) -> None:
    """The columns of each row's largest positive values but its own, best first, then -1."""
    k = out.shape[1]
    keys = np.empty(k)
    for place in range(first, last):
        values, best = block[place], out[place]
        keys[:], best[:] = _JITTER, -1
        least = np.float32(_JITTER)
        for column in range(len(values)):
            if values[column] < least or column == rows[place]:
                continue
            key = values[column] + _jitter(rows[place], column)
            if key > keys[k - 1]:
                slot = k - 1
                while slot > 0 and keys[slot - 1] < key:
                    keys[slot], best[slot] = keys[slot - 1], best[slot - 1]
                    slot -= 1
                keys[slot], best[slot] = key, column
                if best[k - 1] >= 0:
                    least = values[best[k - 1]]


@kernel
def weighted_means(
    block: Floats, places: Ints, items: Ints, by_item: Compressed, out: Floats
) -> None:
    """For each pair, the item's mean rating with raters weighted by `block[place]`, or 0."""
    starts, raters, ratings = by_item
    for j in range(len(items)):
        weights = block[places[j]]
        total, weight = np.float32(0), np.float32(0)
        for cell in range(np.uintp(starts[items[j]]), np.uintp(starts[items[j] + 1])):
            total += weights[np.uintp(raters[cell])] * ratings[cell]
            weight += weights[np.uintp(raters[cell])]
        out[j] = total / weight if weight > 0 else 0
