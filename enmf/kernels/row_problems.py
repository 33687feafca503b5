"""One small least-squares problem for each row of a sparse matrix, and its solution on a CPU."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enmf.kernels import least_squares as kernels
from enmf.kernels import threads
from enmf.kernels.cells import Cells, part_of
from enmf.kernels.dense import HAS_HALVES, halves, in_whole_lines, strip_of
from enmf.kernels.simd import WIDEST, Width
from enmf.support.arrays import Floats

# Reading the rows of a table that is larger than the cache takes longer than working on them.
_BYTES_IN_CACHE = 32 << 20


@dataclass(frozen=True)
class RowProblems:
    """For each row r, with cells j in columns v and q = table[v], the x that minimises

        sum_j weights[j] * (targets[j] - offsets[v] - x.q)^2
        + gram_scales[r] * (x' gram x - sum_j gram_weights[v] * (x.q)^2)
        + sum_f (boost * A[f, f] + ridge[r]) * x[f]^2  -  2 pull[r].x

    where x'Ax is the quadratic part of the first two lines. One number (for `pull`, one row)
    stands for the same everywhere. The numbers are arrays or tensors.

    With `gram = ops.gram(table, gram_weights)` the second line is the error on the missing
    cells, as in ENMF and WMF. With `gram_weights = 0`, `gram` is the precision of a Gaussian
    prior, and `pull` is that times the prior's mean.
    """

    cells: Cells
    table: Any
    weights: Any = 1.0
    targets: Any = 1.0
    offsets: Any = 0.0
    gram: Any = None
    gram_scales: Any = 1.0
    gram_weights: Any = 0.0
    ridge: Any = 0.0
    boost: Any = 0.0
    pull: Any = None

    def span(self, rows: slice) -> RowProblems:
        """The problems of a range of rows."""
        cells, of_cells = self.cells.span(rows)
        spans = dict.fromkeys(["weights", "targets"], of_cells)
        spans |= dict.fromkeys(["gram_scales", "ridge", "pull"], rows)
        parts = {name: part_of(getattr(self, name), span) for name, span in spans.items()}
        return replace(self, cells=cells, **parts)

    def numbers(self) -> dict[str, Any]:
        """Every field but the cells, in the kernels' order, and with zeros for None."""
        dim = self.table.shape[1]
        rows = {"gram": dim, "pull": 1}
        given = {name: getattr(self, name) for name in kernels.Problems._fields[2:]}
        return {
            name: np.zeros((rows[name], dim), np.float32) if value is None else value
            for name, value in given.items()
        }


def exact_work(dim: int) -> tuple[int, int]:
    """The multiply-adds of an exact solve, for a cell and for a row."""
    return dim * max(dim, 16), dim * (dim * dim + 32 * max(dim, 16))


def step_work(dim: int) -> tuple[int, int]:
    """The same for a few conjugate-gradient steps."""
    return 12 * max(dim, 16), 3 * dim * max(dim, 64)


def solve(problems: RowProblems, noise: Floats | None = None) -> tuple[Floats, float]:
    """`ops.solve_rows` on arrays: the rows, and the sum of their objectives."""
    arrays, out = _for_kernel(problems)
    dim, table = out.shape[1], in_whole_lines(arrays.table, len(arrays.columns), arrays.offsets)
    if table is not arrays.table:
        arrays = arrays._replace(table=table, offsets=threads.readonly(0.0))
    noise = threads.readonly(np.zeros((1, dim)) if noise is None else noise)
    bounds = threads.balanced_ranges(arrays.indptr, *exact_work(dim))
    arguments = Width(dim), strip_of(dim), arrays, noise, out
    return out, sum(threads.run(kernels.cholesky, bounds, *arguments))


def improve(
    problems: RowProblems, start: Floats, steps: int, relaxation: float
) -> tuple[Floats, float]:
    """`ops.improve_rows` on arrays. The steps are approximate, so a large table is rounded."""
    arrays, out = _for_kernel(problems)
    if HAS_HALVES and arrays.table.nbytes > _BYTES_IN_CACHE:
        arrays = arrays._replace(table=halves(arrays.table))
    dim = out.shape[1]
    bounds = threads.balanced_ranges(arrays.indptr, *step_work(dim))
    arguments = Width(dim), arrays, threads.readonly(start), steps, np.float32(relaxation), out
    return out, sum(threads.run(kernels.conjugate_gradients, bounds, *arguments))


def solve_any_width(problems: RowProblems) -> Floats:
    """The rows of `solve`. Those that are too wide for its kernel go to LAPACK one by one."""
    if problems.table.shape[1] <= WIDEST:
        return solve(problems)[0]
    out = np.empty((problems.cells.shape[0], problems.table.shape[1]), np.float32)
    for row in range(len(out)):
        one = _for_kernel(problems.span(slice(row, row + 1)))[0]
        vectors = one.table[one.columns]
        offsets, in_gram = (part_of(x, one.columns) for x in (one.offsets, one.gram_weights))
        curvatures = one.weights - one.gram_scales * in_gram
        matrix = one.gram_scales * one.gram + (vectors.T * curvatures) @ vectors
        matrix += np.diag(one.boost * matrix.diagonal() + one.ridge + kernels.TINY)
        right_side = (vectors.T * one.weights * (one.targets - offsets)).sum(axis=1)
        out[row] = np.linalg.solve(matrix, right_side + one.pull[0])
    return out


def _for_kernel(problems: RowProblems) -> tuple[kernels.Problems, Floats]:
    cells, numbers = problems.cells, map(threads.readonly, problems.numbers().values())
    out = threads.aligned_table(cells.shape[0], problems.table.shape[1])
    return kernels.Problems(cells.indptr, cells.columns, *numbers), out
