"""One small least-squares problem for each row of a sparse matrix: half a sweep of ALS."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from enmf.kernels import least_squares as kernels
from enmf.kernels import row_problems
from enmf.kernels.cells import part_of
from enmf.kernels.row_problems import RowProblems
from enmf.ops.dispatch import call_kernel, constant, floats, pick, use_kernels
from enmf.ops.replicas import Replicas, sharing
from enmf.support.arrays import Floats


class Solution(NamedTuple):
    rows: tf.Tensor
    objective: tf.Tensor
    """The sum of all rows' objectives, at `rows`."""


def solve_rows(problems: RowProblems, noise: tf.Tensor | None = None) -> Solution:
    """Solve every row exactly, by Cholesky: d^2 work a cell and d^3 a row.

    With standard normal `noise`, each row is instead a draw from the Gaussian whose mean is the
    solution and whose precision is the row's matrix.
    """
    dim = problems.table.shape[1]
    noise = np.zeros((1, dim), np.float32) if noise is None else noise
    cell_work, row_work = row_problems.exact_work(dim)
    if replicas := sharing():

        def solve(own: RowProblems, rows: slice) -> Solution:
            return solve_rows(own, part_of(noise, rows))

        return _by_replicas(replicas, solve, problems, row_work / cell_work)
    if not use_kernels(problems.table):
        return _TensorProblems(problems).solve(floats(noise))
    return _by_kernel(row_problems.solve, problems, noise)


def improve_rows(
    problems: RowProblems, start: tf.Tensor, steps: int, relaxation: float = 1.0
) -> Solution:
    """Take conjugate-gradient steps from `start`: d work a cell and d^2 a row for each step.

    The whole move is stretched by `relaxation`. Between 0 and 2 it never raises the objective.
    """
    dim = problems.table.shape[1]
    start = tf.ensure_shape(start, [problems.cells.shape[0], dim])
    cell_work, row_work = row_problems.step_work(dim)
    if replicas := sharing():

        def improve(own: RowProblems, rows: slice) -> Solution:
            return improve_rows(own, start[rows], steps, relaxation)

        return _by_replicas(replicas, improve, problems, row_work / cell_work)
    if not use_kernels(problems.table):
        return _TensorProblems(problems).improve(start, steps, relaxation)
    return _by_kernel(
        partial(row_problems.improve, steps=steps, relaxation=relaxation), problems, start
    )


def _by_replicas(
    replicas: Replicas,
    solve: Callable[[RowProblems, slice], Solution],
    problems: RowProblems,
    cells_per_row: float,
) -> Solution:
    def share(rows: slice) -> list[tf.Tensor]:
        solution = solve(problems.span(rows), rows)
        return [solution.rows, solution.objective[None]]

    rows, objectives = replicas.by_rows(problems.cells.indptr, cells_per_row, share)
    shape = problems.cells.shape[0], problems.table.shape[1]
    return Solution(tf.ensure_shape(rows, shape), tf.reduce_sum(objectives))


def _by_kernel(compute: Any, problems: RowProblems, per_row: Any) -> Solution:
    cells, inputs = problems.cells, problems.numbers()
    shape = cells.shape[0], problems.table.shape[1]
    tf.ensure_shape(problems.table, [cells.shape[1], None])
    # Arrays, which may be as long as the log, go to the kernel without passing TensorFlow.
    inputs["per_row"] = per_row
    tensors = {name: floats(value) for name, value in inputs.items() if tf.is_tensor(value)}

    def on_arrays(*values: Floats) -> tuple[Floats, np.float32]:
        arrays = inputs | dict(zip(tensors, values, strict=True))
        per_row = arrays.pop("per_row")
        rows, objective = compute(RowProblems(cells, **arrays), per_row)
        return rows, np.float32(objective)

    return Solution(*call_kernel(on_arrays, list(tensors.values()), [shape, ()]))


class _TensorProblems:
    """The TensorFlow form, which works on all rows at once."""

    def __init__(self, problems: RowProblems) -> None:
        given = {name: floats(value) for name, value in problems.numbers().items()}
        self.count = problems.cells.shape[0]
        self.rows, columns = constant(problems.cells.rows), constant(problems.cells.columns)
        self.vectors = tf.gather(given["table"], columns)
        self.gram, self.gram_scales = given["gram"], given["gram_scales"][:, None]
        in_gram = pick(given["gram_scales"], self.rows) * pick(given["gram_weights"], columns)
        self.curvatures = given["weights"] - in_gram
        targets = given["targets"] - pick(given["offsets"], columns)
        self.constant = tf.reduce_sum(given["weights"] * targets**2)
        self.right_side = given["pull"] + self._sum(given["weights"] * targets, self.vectors)
        self.diagonal = self.gram_scales * tf.linalg.diag_part(self.gram)
        self.diagonal += self._sum(self.curvatures, self.vectors**2)
        self.penalty = given["boost"] * self.diagonal + given["ridge"][:, None]

    def solve(self, noise: tf.Tensor) -> Solution:
        # One row of all matrices at a time: all cells' outer products would not fit in memory.
        observed = tf.map_fn(
            lambda factor: self._sum(self.curvatures * factor, self.vectors),
            tf.transpose(self.vectors),
            parallel_iterations=1,
        )
        matrices = tf.transpose(observed, [1, 0, 2]) + self.gram_scales[:, :, None] * self.gram
        lower = tf.linalg.cholesky(matrices + tf.linalg.diag(self.penalty + kernels.TINY))
        half = tf.linalg.triangular_solve(lower, self.right_side[:, :, None]) + noise[:, :, None]
        return self._solution(tf.linalg.triangular_solve(lower, half, adjoint=True)[:, :, 0])

    def improve(self, start: tf.Tensor, steps: int, relaxation: float) -> Solution:
        inverse_diagonal = 1 / (self.diagonal + self.penalty + kernels.TINY)
        residual = self.right_side - self._times(start)
        move, direction = tf.zeros_like(start), inverse_diagonal * residual
        size = _row_dots(residual, direction)
        for _ in range(steps):
            image = self._times(direction)
            curvature = _row_dots(direction, image)
            length = tf.where(curvature > kernels.TINY, size / curvature, 0.0)
            move += length * direction
            residual -= length * image
            scaled = inverse_diagonal * residual
            size, previous = _row_dots(residual, scaled), size
            direction = scaled + size / (previous + kernels.TINY) * direction
        return self._solution(start + relaxation * move)

    def _sum(self, scales: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(scales[:, None] * vectors, self.rows, self.count)

    def _times(self, x: tf.Tensor) -> tf.Tensor:
        scores = _row_dots(self.vectors, tf.gather(x, self.rows))[:, 0]
        observed = self._sum(self.curvatures * scores, self.vectors)
        return observed + self.gram_scales * (x @ self.gram) + self.penalty * x

    def _solution(self, x: tf.Tensor) -> Solution:
        variable_part = tf.reduce_sum(x * (self._times(x) - 2 * self.right_side))
        return Solution(x, self.constant + variable_part)


def _row_dots(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(a * b, axis=1, keepdims=True)
