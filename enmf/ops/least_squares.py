"""One small least-squares problem for each row of a sparse matrix: half a sweep of ALS."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from enmf.kernels import row_problems
from enmf.kernels.cells import part_of
from enmf.kernels.row_problems import RowProblems
from enmf.ops import block_solvers
from enmf.ops.dispatch import call_kernel, floats, use_kernels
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
        return Solution(*block_solvers.cholesky(problems, floats(noise)))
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
        return Solution(*block_solvers.conjugate_gradients(problems, start, steps, relaxation))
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
