"""The TensorFlow form of the row solvers, a block of rows at a time."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from enmf.kernels.least_squares import TINY, Problems
from enmf.kernels.row_problems import RowProblems
from enmf.ops.blocks import Block, Places, by_blocks, in_turn
from enmf.ops.dispatch import floats, pick


class _Cells(NamedTuple):
    """A block's cells: their rows of the table, and one number each in the other fields."""

    vectors: tf.Tensor
    weights: tf.Tensor
    targets: tf.Tensor
    curvatures: tf.Tensor  # The weight, less what the Gram term has counted.

    def scores(self, x: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matvec(self.vectors, x)

    def total(self, scales: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matvec(self.vectors, scales, transpose_a=True)


class _Rows:
    """The problems of a block's rows. Each solver returns a row's solution, then its objective."""

    def __init__(self, problems: Problems, block: Block) -> None:
        self.gram, self.boost = problems.gram, problems.boost
        self.scales, self.ridge = (
            pick(values, block.rows)[:, None] for values in (problems.gram_scales, problems.ridge)
        )
        self.pull = pick(problems.pull, block.rows)

        def read(at: Places) -> _Cells:
            weights = at.real * pick(problems.weights, at.positions)
            targets = pick(problems.targets, at.positions) - pick(problems.offsets, at.columns)
            in_gram = at.real * self.scales * pick(problems.gram_weights, at.columns)
            vectors = tf.gather(problems.table, at.columns)
            return _Cells(vectors, weights, targets, weights - in_gram)

        self.over_cells = block.summing(read)

    def cholesky(self, noise: tf.Tensor) -> list[tf.Tensor]:
        def terms(cells: _Cells) -> list[tf.Tensor]:
            weighted = cells.curvatures[:, :, None] * cells.vectors
            matrices = tf.matmul(weighted, cells.vectors, transpose_a=True)
            pulls = cells.weights * cells.targets
            return [matrices, cells.total(pulls), _dots(pulls, cells.targets)]

        matrices, right_side, constant = self.over_cells(terms)
        matrices += self.scales[:, :, None] * self.gram
        identity = tf.eye(self.gram.shape[0])
        matrices += identity * (self.boost * matrices + (self.ridge[:, :, None] + TINY))
        lower = tf.linalg.cholesky(matrices)
        half = tf.linalg.triangular_solve(lower, (right_side + self.pull)[:, :, None])[:, :, 0]
        x = tf.linalg.triangular_solve(lower, (half + noise)[:, :, None], adjoint=True)[:, :, 0]
        return [x, constant + _dots(noise, noise) - _dots(half, half)]

    def conjugate_gradients(self, x: tf.Tensor, steps: int, relaxation: float) -> list[tf.Tensor]:
        def terms(cells: _Cells) -> list[tf.Tensor]:
            scores = cells.scores(x)
            errors, in_gram = cells.targets - scores, cells.weights - cells.curvatures
            return [
                cells.total(cells.weights * errors + in_gram * scores),
                tf.reduce_sum(cells.curvatures[:, :, None] * tf.square(cells.vectors), axis=1),
                _dots(cells.weights * errors, errors) - _dots(in_gram * scores, scores),
            ]

        residual, diagonal, value = self.over_cells(terms)
        diagonal += self.scales * tf.linalg.diag_part(self.gram)
        penalty = self.boost * diagonal + self.ridge
        unobserved = self.scales * (x @ self.gram) + penalty * x
        value += _dots(x, unobserved - 2 * self.pull)
        residual += self.pull - unobserved
        inverse_diagonal = 1 / (diagonal + penalty + TINY)

        def step(done: tf.Tensor, *state: tf.Tensor) -> list[tf.Tensor]:
            move, gain, residual, direction, size = state
            [image] = self.over_cells(lambda c: [c.total(c.curvatures * c.scores(direction))])
            image += self.scales * (direction @ self.gram) + penalty * direction
            curvature = _dots(direction, image)
            length = tf.where(curvature > TINY, size / curvature, 0.0)
            move, gain = move + length * direction, gain + length * size
            residual -= length * image
            scaled = inverse_diagonal * residual
            size, previous = _dots(residual, scaled), size
            direction = scaled + size / (previous + TINY) * direction
            return [done + 1, move, gain, residual, direction, size]

        direction = inverse_diagonal * residual
        nothing = tf.zeros_like(x), tf.zeros_like(value)
        start = [0, *nothing, residual, direction, _dots(residual, direction)]
        _, move, gain, *_ = in_turn(lambda done, *_: done < steps, step, start)
        return [x + relaxation * move, value - relaxation * (2 - relaxation) * gain]


def cholesky(problems: RowProblems, noise: tf.Tensor) -> list[tf.Tensor]:
    """`ops.solve_rows`: the rows, and the sum of their objectives."""
    dim = problems.table.shape[1]
    return _solved(problems, dim, lambda own, rows: own.cholesky(pick(noise, rows)))


def conjugate_gradients(
    problems: RowProblems, start: tf.Tensor, steps: int, relaxation: float
) -> list[tf.Tensor]:
    """`ops.improve_rows`: the rows, and the sum of their objectives."""

    def solve(own: _Rows, rows: tf.Tensor) -> list[tf.Tensor]:
        return own.conjugate_gradients(tf.gather(start, rows), steps, relaxation)

    return _solved(problems, 4, solve)


def _solved(
    problems: RowProblems,
    vectors_per_row: int,
    solve: Callable[[_Rows, tf.Tensor], list[tf.Tensor]],
) -> list[tf.Tensor]:
    cells, dim = problems.cells, problems.table.shape[1]
    tensors = Problems(cells.indptr, cells.columns, *map(floats, problems.numbers().values()))

    def compute(block: Block) -> tf.Tensor:
        return tf.concat(solve(_Rows(tensors, block), block.rows), axis=1)

    results = by_blocks(cells, dim, vectors_per_row, compute)
    return [results[:, :dim], tf.reduce_sum(results[:, dim])]


def _dots(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(a * b, axis=1, keepdims=True)
