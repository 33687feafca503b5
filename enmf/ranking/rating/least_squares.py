"""A rating factor model's problem for one row, in training and for a newcomer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from enmf.kernels.cells import Cells
from enmf.kernels.row_problems import RowProblems, solve_any_width
from enmf.ranking.factors import FoldIn
from enmf.ranking.rating_scale import RatingScale, row_sums
from enmf.ranking.scorers import require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Mask

# They keep a row's system regular when every penalty is 0.
_LEAST_RIDGE, _BOOST = 1e-5, 2e-6


def row_problems(
    cells: Cells, targets: Any, table: Any, offsets: Any, ridges: tuple[Any, Any], pull: Any
) -> RowProblems:
    """For each row's [vector, bias], the squared error plus `ridges` on the vector and the bias.

    `table` holds the other side's [vector, 1], and `offsets` its biases.
    """
    (on_vector, on_bias), width = ridges, table.shape[1]
    return RowProblems(
        cells,
        table,
        targets=targets,
        offsets=offsets,
        gram=np.diag(np.arange(width) < width - 1).astype(np.float32),
        gram_scales=on_vector - (1 - _LEAST_RIDGE) * on_bias,
        ridge=on_bias + _LEAST_RIDGE,
        boost=_BOOST,
        pull=pull,
    )


def user_rows(scale: RatingScale, solved: Floats) -> Floats:
    """A `Factors` scorer's rows, [p, b_u, 1] in the ratings' units, from standardised [p, b_u]."""
    return np.column_stack([scale.spread * solved, np.ones(len(solved), np.float32)])


def liked_cells(seen: Cells, ratings: Floats, threshold: float | None) -> Mask:
    """Which ratings are above `threshold` or, if that is None, above their user's mean."""
    if threshold is not None:
        return ratings > np.float32(threshold)
    # In float32, the mean of equal ratings such as 0.1 could fall below them.
    means = row_sums(seen, ratings, np.float64) / np.maximum(seen.counts, 1)
    return ratings > np.repeat(means.astype(np.float32), seen.counts)


@dataclass(frozen=True, eq=False)
class Pull:
    """What a user's vector is pulled towards: by default 0, by the vector's own penalty."""

    def terms(self, newcomers: TrainingSet, ridges: Floats) -> tuple[Floats, Any]:
        """For each newcomer, the whole weight on |p|^2, and the weighted sum of the centres."""
        return ridges, 0.0


@dataclass(frozen=True, eq=False)
class TowardsLikes(Pull):
    """UserReg's: the mean vector of the liked items."""

    beta: float
    items: Floats
    threshold: float | None

    def terms(self, newcomers: TrainingSet, ridges: Floats) -> tuple[Floats, Any]:
        seen, ratings = newcomers.seen, np.asarray(newcomers.ratings)
        liked = seen.where(liked_cells(seen, ratings, self.threshold))
        means = _sums(liked, self.items) / np.maximum(liked.counts, 1)[:, None]
        return ridges + self.beta * (liked.counts > 0), self.beta * means


@dataclass(frozen=True, eq=False)
class TowardsImplicit(Pull):
    """SVD++'s: the sum of the rated items' implicit vectors, over the root of their number."""

    implicit: Floats

    def terms(self, newcomers: TrainingSet, ridges: Floats) -> tuple[Floats, Any]:
        scales = ridges / np.sqrt(np.maximum(newcomers.seen.counts, 1))
        return ridges, scales[:, None] * _sums(newcomers.seen, self.implicit)


@dataclass(frozen=True, eq=False)
class TowardsPoint(Pull):
    weight: float
    centre: Floats

    def terms(self, newcomers: TrainingSet, ridges: Floats) -> tuple[Floats, Any]:
        return ridges + self.weight, self.weight * self.centre


@dataclass(frozen=True, eq=False)
class RatingFoldIn(FoldIn):
    """The users' half of a sweep of alternating least squares."""

    data: TrainingSet
    items: Floats
    item_biases: Floats
    penalty: float
    bias_penalty: float
    rating_penalty: float = 0.0
    biased: bool = True
    origin: float = 0.0
    """The standardised rating that a score of 0 stands for."""
    pull: Pull = Pull()

    def rows(self, newcomers: TrainingSet) -> Floats:
        scale, seen = self.data.scale, newcomers.seen
        per_rating = self.rating_penalty * seen.counts
        pull = np.zeros((seen.shape[0], self._table.shape[1]), np.float32)
        on_vector, pull[:, :-1] = self.pull.terms(newcomers, self.penalty + per_rating)
        ridges = on_vector, self.bias_penalty + per_rating
        targets = scale.standardise(newcomers.ratings) - self.origin
        problems = row_problems(seen, targets, self._table, self.item_biases, ridges, pull)
        return user_rows(scale, solve_any_width(problems))

    def check(self, shape: tuple[int, int]) -> None:
        require_shapes((self._table[:, 0], shape[1:]), (self.item_biases, shape[1:]))

    @cached_property
    def _table(self) -> Floats:
        return np.pad(self.items, [[0, 0], [0, 1]], constant_values=self.biased)


def _sums(cells: Cells, table: Floats) -> Floats:
    return cells.matrix(np.ones(len(cells), np.float32)) @ table
