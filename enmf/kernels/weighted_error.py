"""The whole-data squared error and its gradients, in one pass over the observed cells."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from enmf.errors import InputError
from enmf.kernels import dense, threads
from enmf.kernels.compiling import kernel
from enmf.kernels.simd import Width, at, dot, load, prefetch, store, zeros
from enmf.support.arrays import Floats, Ints


@kernel
def observed_term(
    width: Any,
    tables: tuple[Floats, Floats],
    cells: tuple[Ints, Ints],
    weights: tuple[Floats, Floats, Floats],
    gradients: tuple[Floats, Floats],
    first: int,
    last: int,
) -> float:
    """Add what the cells in a range of columns give to the gradients, and return their loss."""
    (left, right), (rows, columns), (left_gradient, right_gradient) = tables, cells, gradients
    cell_weights, left_weights, right_weights = weights
    loss, j = 0.0, 0
    while j < len(rows):
        row = rows[j]
        p, p_gradient, row_weight = load(width, left, row, 0), zeros(width), at(left_weights, row)
        while j < len(rows) and rows[j] == row:
            column, ahead = columns[j], at(columns, j + 6)
            if first <= ahead < last:  # Fetching another thread's rows would slow it down.
                prefetch(width, right, ahead, 0)
                prefetch(width, right_gradient, ahead, 0)
            if first <= column < last:
                q = load(width, right, column, 0)
                score = dot(p, q)
                miss = np.float32(1) - score
                positive, negative = at(cell_weights, j), row_weight * at(right_weights, column)
                loss += positive * miss * miss - negative * score * score
                slope = np.float32(-2) * (positive * miss + negative * score)
                p_gradient += slope * q
                store(right_gradient, column, 0, load(width, right_gradient, column, 0) + slope * p)
            j += 1
        store(left_gradient, row, 0, load(width, left_gradient, row, 0) + p_gradient)
    return loss


def value_and_gradients(
    left: Floats, right: Floats, rows: Ints, columns: Ints, *weights: Floats
) -> tuple[np.float32, Floats, Floats]:
    """`ops.weighted_error`, and its gradients with respect to `left` and `right`."""
    left, right = threads.readonly(left), threads.readonly(right)
    cells = threads.readonly(rows, np.int32), threads.readonly(columns, np.int32)
    weights = tuple(threads.readonly(values) for values in weights)
    _check_bounds(left, right, *cells, weights)
    _, left_weights, right_weights = weights
    dim = left.shape[1]
    strip = dense.strip_of(dim)
    left_gram = dense.gram(left, left_weights)
    right_gradient = threads.aligned_table(*right.shape)

    # A thread owns a range of right's rows, so no two threads write to the same gradient.
    def share(first: int, last: int) -> tuple[float, Floats, Floats]:
        right_gram = dense.gram_and_product(
            strip, right, right_weights, 2 * left_gram, right_gradient, first, last
        )
        left_gradient = threads.aligned_table(*left.shape)
        dense.multiply_rows(strip, left, left_weights, 2 * right_gram, left_gradient, 0, len(left))
        gradients = left_gradient, right_gradient
        loss = observed_term(Width(dim), (left, right), cells, weights, gradients, first, last)
        return loss, right_gram, left_gradient

    shares = threads.run(share, _column_ranges(cells[1], len(right), dim))
    observed, right_gram, left_gradient = (reduce(add, part) for part in zip(*shares, strict=True))
    loss = observed + np.sum(left_gram * right_gram, dtype=np.float64)
    return np.float32(loss), left_gradient, right_gradient


def _column_ranges(columns: Ints, count: int, dim: int) -> list[int]:
    """Ranges of columns that take equal time, judged from every 16th cell and 64th column."""
    sample = np.bincount((columns[::16] >> 6) + 1, minlength=(count >> 6) + 2)
    sample[0] = 0  # Padding.
    bounds = threads.balanced_ranges(np.cumsum(sample), 16 * 8 * dim, 64 * 2 * dim * dim)
    return [min(count, 64 * bound) for bound in bounds]


def _check_bounds(
    left: Floats, right: Floats, rows: Ints, columns: Ints, weights: tuple[Floats, ...]
) -> None:
    """The kernels do not check, and these arrays may come straight from a user."""
    if left.shape[1] != right.shape[1] or len(rows) != len(columns):
        raise InputError("the two tables need the same width, and each pair two indices")
    if any(len(w) not in (1, len(of)) for w, of in zip(weights, (rows, left, right), strict=True)):
        raise InputError("weights must be one number, or one for each pair or row")
    if len(rows) and not (
        rows.min() >= 0
        and rows.max() < len(left)
        and columns.min() >= -1
        and columns.max() < len(right)
    ):
        raise InputError("a pair's index lies outside its table")
