"""A Bayesian factorisation's last few draws, which give newcomers and intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from enmf.kernels.row_problems import RowProblems, solve_any_width
from enmf.ranking.factors import FoldIn
from enmf.ranking.rating.least_squares import user_rows
from enmf.ranking.scorers import require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints


def importance(counts: Ints) -> Floats:
    """A row's weight when the mean is cut to its rank: those with more ratings are asked more."""
    return (counts + 1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Draws(FoldIn):
    """In a draw, a row is a vector followed by a bias."""

    data: TrainingSet
    users: Floats
    items: Floats
    axes: Floats
    """The item table of the mean prediction, whose columns are orthonormal by `importance`."""
    noise_variance: float

    def rows(self, newcomers: TrainingSet) -> Floats:
        """The mean prediction over the draws, with each draw's users as the prior."""
        scale, tau = self.data.scale, 1 / self.noise_variance
        ratings = scale.standardise(newcomers.ratings)
        total = np.zeros((len(newcomers.users), self.axes.shape[1] + 1), np.float32)
        for given, to_mean in self._populations:
            problems = RowProblems(newcomers.seen, **given, weights=tau, targets=ratings)
            total += solve_any_width(problems) @ to_mean
        return user_rows(scale, total / len(self.users))

    def variances(self, users: Ints, items: Ints, centres: Floats) -> Floats:
        """That of the noise, plus that of the draws' predictions."""
        squares = np.zeros(len(users), np.float32)
        for all_users, all_items in zip(self.users, self.items, strict=True):
            p, q = all_users[users], all_items[items]
            scores = np.einsum("ij,ij->i", p[:, :-1], q[:, :-1]) + p[:, -1] + q[:, -1]
            squares += (scores - centres) ** 2
        return squares / len(self.users) + self.noise_variance

    def check(self, shape: tuple[int, int]) -> None:
        count, _, width = self.users.shape
        require_shapes(
            (self.users, (count, shape[0], width)), (self.items, (count, shape[1], width))
        )

    @cached_property
    def _populations(self) -> list[tuple[dict[str, Any], Floats]]:
        """For each draw: its items with a Gaussian of its users, and its map onto `axes`."""
        basis = importance(self.data.seen.column_counts)[:, None] * self.axes
        populations = []
        for all_users, items in zip(self.users, self.items, strict=True):
            users = all_users[self.data.trained_users].astype(float)
            mean, width = users.mean(0, keepdims=True), users.shape[1]
            scatter = np.eye(width) + (users - mean).T @ (users - mean)
            precision = (len(users) + width) * np.linalg.inv(scatter)
            given = {
                "table": np.pad(items[:, :-1], [[0, 0], [0, 1]], constant_values=1),
                "offsets": items[:, -1].copy(),
                "gram": precision.astype(np.float32),
                "pull": (mean @ precision).astype(np.float32),
            }
            to_mean = np.pad(items[:, :-1].T @ basis, [[0, 1], [0, 1]])
            to_mean[-1, -1] = 1  # The bias stays as it is.
            populations.append((given, to_mean))
        return populations
