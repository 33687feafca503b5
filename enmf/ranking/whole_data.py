"""The exact solve of ENMF's objective for one user, which gives newcomers and explanations.

Dropout at rate r has an exact expectation. With a = r / (1 - r), and h absorbed into q:

    E[loss] = sum_uv c_uv * ((R_uv - p_u . q_v)^2 + a * sum_f p_uf^2 * q_vf^2)

For fixed item vectors that is a least-squares problem in each p_u, however the model was trained.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from enmf.kernels.cells import Cells, part_of
from enmf.kernels.row_problems import RowProblems, solve_any_width
from enmf.ranking.factors import FoldIn
from enmf.ranking.scorers import require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

# Without dropout, a system is singular if d is above the number of items.
_LEAST_BOOST = 1e-5


@dataclass(frozen=True)
class Penalties:
    """What holds a row back: dropout, and for WMF and iALS a ridge."""

    dropout: float
    ridge: float = 0.0
    ridge_per_cell: float = 0.0
    """Charged for each positive of the row,"""
    ridge_per_column: float = 0.0
    """and for each row of the other side."""

    def expected_loss(
        self, cells: Cells, weights: Floats, other: Any, gram: Any, scales: tuple[Any, Any]
    ) -> RowProblems:
        """The expected loss as a problem in each row of one side, given the `other` side.

        A missing pair weighs the product of its two `scales`, the row's and the column's: 1 for a
        user, c- for an item. `gram` is that of `other`, weighted by its scales.
        """
        ridge: Any = self.ridge + self.ridge_per_column * cells.shape[1]
        if self.ridge_per_cell:
            ridge = (ridge + self.ridge_per_cell * cells.counts).astype(np.float32)
        boost = max(self.dropout / (1 - self.dropout), _LEAST_BOOST)
        missing = {"gram": gram, "gram_scales": scales[0], "gram_weights": scales[1]}
        return RowProblems(cells, other, weights, **missing, ridge=ridge, boost=boost)


@dataclass(frozen=True, eq=False)
class WholeDataFoldIn(FoldIn):
    data: TrainingSet
    items: Floats
    c_minus: Floats
    penalties: Penalties

    def rows(self, newcomers: TrainingSet) -> Floats:
        return solve_any_width(self._problems(newcomers.positives, newcomers.positive_weights))

    def explain(self, user: int, item: int) -> dict[str, Any]:
        """The score is q' A^-1 sum_j c_j q_j. So solve A z = q, and each term is c_j * z . q_j."""
        history, cells = self.data.positives.span(slice(user, user + 1))
        weights = part_of(self.data.positive_weights, cells)
        problem = replace(self._problems(history, weights), targets=0.0, pull=self.items[[item]])
        [z] = solve_any_width(problem)
        return {
            "item": history.columns,
            "contribution": weights * (self.items[history.columns] @ z),
        }

    def check(self, shape: tuple[int, int]) -> None:
        require_shapes((self.items, (shape[1], self.items.shape[-1])), (self.c_minus, shape[1:]))

    def _problems(self, histories: Cells, weights: Floats) -> RowProblems:
        scales = 1.0, self.c_minus
        return self.penalties.expected_loss(histories, weights, self.items, self._gram, scales)

    @cached_property
    def _gram(self) -> Floats:
        return (self.items.T * self.c_minus) @ self.items


def negative_weights(popularity: Ints, mean: float, exponent: float) -> Floats:
    """Eq. 6: c- for each item, in proportion to its count to the power `exponent`.

    The weights have the given mean, so that an exponent of 0 is the uniform weight of Eq. 4. An
    item that nobody chose counts as chosen once, or nothing would hold its scores down.
    """
    shares = np.maximum(popularity, 1) ** float(exponent)
    return (mean * shares / shares.mean()).astype(np.float32)
