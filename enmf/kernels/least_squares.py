"""Solvers for the per-row least-squares problems that `ops.least_squares` defines."""

from typing import Any, NamedTuple

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.dense import CHUNK, NEAR_FLOATS, add_outer_products, row_times
from enmf.kernels.simd import at, dot, load, prefetch, store, zeros
from enmf.support.arrays import Floats, Ints

TINY = np.float32(1e-30)
"""Added to a diagonal, so that a factor that nothing depends on comes out as 0."""

_RUN, _AHEAD = 32, 20  # Cells that stay in the first-level cache, and that are fetched in advance.


class Problems(NamedTuple):
    """`ops.RowProblems` as arrays. One value, or one row, stands for the same everywhere."""

    indptr: Ints
    columns: Ints
    table: Floats
    weights: Floats
    targets: Floats
    offsets: Floats
    gram: Floats
    gram_scales: Floats
    gram_weights: Floats
    ridge: Floats
    boost: Floats
    pull: Floats


@helper
def _cell(problems: Problems, j: int, gram_scale: float) -> tuple[int, float, float, float]:
    """Cell j's column, weight, target, and the weight that it has in the Gram term."""
    column = problems.columns[np.uintp(j)]
    target = at(problems.targets, j) - at(problems.offsets, column)
    return column, at(problems.weights, j), target, gram_scale * at(problems.gram_weights, column)


@helper
def _combination(
    width: Any, problems: Problems, top: int, count: int, scales: Floats, total: Any
) -> Any:
    """`total` plus the vectors of `count` cells from `top` on, each times its scale."""
    for j in range(count):
        column = problems.columns[np.uintp(top + j)]
        total += scales[np.uintp(j)] * load(width, problems.table, column, 0)
    return total


@kernel
def conjugate_gradients(
    width: Any,
    problems: Problems,
    start: Floats,
    steps: int,
    relaxation: float,
    out: Floats,
    first: int,
    last: int,
) -> float:
    """Improve each row from `start`, preconditioned by its diagonal. Returns the objective.

    A run of cells is passed over once for each vector that it reads or adds to. All at once, those
    vectors would not fit in the registers.
    """
    table, gram, columns = problems.table, problems.gram, problems.columns
    scratch, scales = np.empty((1, len(gram)), np.float32), np.empty(_RUN, np.float32)
    longest = 0
    for row in range(first, last):
        longest = max(longest, problems.indptr[row + 1] - problems.indptr[row])
    curvatures = np.empty(longest, np.float32)
    for f in range(len(gram)):
        scratch[0, f] = gram[f, f]
    gram_diagonal = load(width, scratch, 0, 0)
    objective = 0.0
    for row in range(first, last):
        begin, end = problems.indptr[row], problems.indptr[row + 1]
        scale = at(problems.gram_scales, row)
        x = load(width, start, row, 0)
        pull = load(width, problems.pull, min(row, len(problems.pull) - 1), 0)
        residual = pull - scale * row_times(width, start, row, gram, 0, 0)
        diagonal = scale * gram_diagonal
        value = -dot(x, pull + residual)
        for top in range(begin, end, _RUN):
            count = min(_RUN, end - top)
            for j in range(top, top + count):
                prefetch(width, table, at(columns, j + _AHEAD), 0)
                column, weight, target, in_gram = _cell(problems, j, scale)
                score = dot(load(width, table, column, 0), x)
                error = target - score
                scales[np.uintp(j - top)] = weight * error + in_gram * score
                curvatures[np.uintp(j - begin)] = weight - in_gram
                value += weight * error * error - in_gram * score * score
            residual = _combination(width, problems, top, count, scales, residual)
            for j in range(top, top + count):
                q = load(width, table, columns[np.uintp(j)], 0)
                diagonal += curvatures[np.uintp(j - begin)] * q * q
        penalty = problems.boost[0] * diagonal + at(problems.ridge, row)
        residual -= penalty * x
        inverse_diagonal = 1 / (diagonal + penalty + TINY)

        move, direction = zeros(width), inverse_diagonal * residual
        size, gain = dot(residual, direction), np.float32(0)
        for step in range(steps):
            store(scratch, 0, 0, direction)
            image = scale * row_times(width, scratch, 0, gram, 0, 0) + penalty * direction
            curvature = dot(direction, image)
            for top in range(begin, end, _RUN):
                count = min(_RUN, end - top)
                for j in range(top, top + count):
                    prefetch(width, table, at(columns, j + _AHEAD), 0)
                    score = dot(load(width, table, columns[np.uintp(j)], 0), direction)
                    scales[np.uintp(j - top)] = curvatures[np.uintp(j - begin)] * score
                    curvature += scales[np.uintp(j - top)] * score
                if step < steps - 1:  # Nothing reads the last step's residual.
                    image = _combination(width, problems, top, count, scales, image)
            if curvature <= TINY:
                break
            length = size / curvature
            move += length * direction
            gain += length * size
            residual -= length * image
            scaled = inverse_diagonal * residual
            size, previous = dot(residual, scaled), size
            direction = scaled + (size / (previous + TINY)) * direction
        store(out, row, 0, x + relaxation * move)
        objective += value + dot(penalty * x, x) - relaxation * (2 - relaxation) * gain
    return objective


@helper
def _factorise(width: Any, matrix: Floats) -> None:
    """Overwrite the upper triangle with U of the Cholesky form U'U, and the rest with junk."""
    for k in range(len(matrix)):
        pivot_row = load(width, matrix, k, 0) * (1 / np.sqrt(matrix[k, k]))
        store(matrix, k, 0, pivot_row)
        for below in range(k + 1, len(matrix)):
            store(matrix, below, 0, load(width, matrix, below, 0) - matrix[k, below] * pivot_row)


@kernel
def cholesky(
    width: Any, strip: Any, problems: Problems, noise: Floats, out: Floats, first: int, last: int
) -> float:
    """Solve each row exactly, and add the noise U^-1 z. Returns the objective.

    If the table has a spare column, that holds offsets too.
    """
    table, dim = problems.table, len(problems.gram)
    matrix, vectors = np.empty((dim, dim), np.float32), np.empty((2, dim), np.float32)
    scales = np.empty(CHUNK, np.float32)
    objective = 0.0
    for row in range(first, last):
        scale = at(problems.gram_scales, row)
        for f in range(dim):
            store(matrix, f, 0, scale * load(width, problems.gram, f, 0))
        right_side = load(width, problems.pull, min(row, len(problems.pull) - 1), 0)
        end = problems.indptr[row + 1]
        for begin in range(problems.indptr[row], end, CHUNK):
            chunk = problems.columns[begin : min(begin + CHUNK, end)]
            for j in range(len(chunk)):
                if table.size > NEAR_FLOATS:  # The next chunk arrives during the products.
                    prefetch(width, table, at(problems.columns, begin + j + CHUNK), 0)
                column, weight, target, in_gram = _cell(problems, begin + j, scale)
                if table.shape[1] > dim:
                    target -= table[np.uint32(column), dim]
                right_side += (weight * target) * load(width, table, column, 0)
                objective += weight * target * target
                scales[j] = weight - in_gram
            add_outer_products(strip, matrix, table, chunk, scales)
        for f in range(dim):
            matrix[f, f] += problems.boost[0] * matrix[f, f] + at(problems.ridge, row) + TINY
        _factorise(width, matrix)

        for k in range(dim):  # U'y = b
            store(vectors, 0, 0, right_side)
            y, z = vectors[0, k] / matrix[k, k], noise[min(row, len(noise) - 1), k]
            right_side -= y * load(width, matrix, k, 0)
            vectors[1, k] = y + z
            objective += z * z - y * y
        for k in range(dim - 1, -1, -1):  # Ux = y + z
            rest = vectors[1, k]
            for f in range(k + 1, dim):
                rest -= matrix[k, np.uintp(f)] * out[row, np.uintp(f)]
            out[row, k] = rest / matrix[k, k]
    return objective
