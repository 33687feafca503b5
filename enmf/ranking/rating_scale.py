"""The training ratings: their scale, their standardised form, and their simplest explanation."""

from functools import cached_property
from typing import Any

import numpy as np

from enmf.kernels.cells import Cells
from enmf.support.arrays import Array, Floats

_BIAS_SWEEPS = 6
_SHRINKAGE_LIMITS = 0.5, 100.0


class RatingScale:
    """What a rating model knows about its training ratings, which are given in cell order.

    Models learn standardised ratings, so that their defaults hold on any scale.
    """

    def __init__(self, cells: Cells, ratings: Floats) -> None:
        self.cells, self.ratings = cells, ratings
        self.low, self.high = float(ratings.min()), float(ratings.max())
        self.mean = float(ratings.mean(dtype=np.float64))
        centred = ratings - np.float32(self.mean)
        widest = np.float32(self.high - self.low or 1)  # Keeps the squares within float32.
        self.spread = float(np.sqrt(np.square(centred / widest).mean()) * widest) or 1.0
        self.standardised: Floats = centred / np.float32(self.spread)
        """One for each cell: mean 0 and variance 1."""

    @cached_property
    def standardised_by_item(self) -> Floats:
        """The same, for the transposed cells."""
        return self.cells.transpose_values(self.standardised)

    @cached_property
    def levels(self) -> Floats:
        """The distinct ratings, in rising order."""
        return np.unique(self.ratings)

    def standardise(self, ratings: Any) -> Any:
        return (ratings - self.mean) / self.spread

    def restore(self, standardised: Any) -> Any:
        """Back on the ratings' own scale, unclipped."""
        return standardised * self.spread + self.mean

    def clip(self, ratings: Floats) -> Floats:
        return np.clip(ratings, self.low, self.high)

    @cached_property
    def shrinkage(self) -> tuple[float, float]:
        """The ridge that suits a user's bias, and an item's."""
        by_item = self.standardised_by_item
        return _shrinkage(self.cells, self.standardised), _shrinkage(self.cells.T, by_item)

    @cached_property
    def biases(self) -> tuple[Floats, Floats]:
        """Each user's and each item's standardised offset from the mean; 0 without ratings."""
        items: Floats = np.zeros(self.cells.shape[1], np.float32)
        for _ in range(_BIAS_SWEEPS):
            users = row_biases(self.cells, self.standardised, items, self.shrinkage[0])
            items = row_biases(self.cells.T, self.standardised_by_item, users, self.shrinkage[1])
        return users, items


def row_sums(cells: Cells, values: Array, dtype: type = np.float32) -> Floats:
    """The sum of each row's values."""
    sums: Floats = np.zeros(cells.shape[0], dtype)
    filled = cells.counts > 0
    sums[filled] = np.add.reduceat(values, cells.indptr[:-1][filled], dtype=dtype)
    return sums


def row_biases(cells: Cells, values: Floats, column_biases: Floats, ridge: float) -> Floats:
    """Each row's mean of what the column biases leave, shrunk by `ridge` ratings of 0."""
    left = row_sums(cells, values - column_biases[cells.columns])
    return (left / (cells.counts + ridge)).astype(np.float32)


def _shrinkage(cells: Cells, standardised: Floats) -> float:
    """The variance within rows over that between them, by one-way analysis of variance."""
    filled = cells.counts > 0
    counts, total = cells.counts[filled].astype(float), len(cells)
    explained = float(np.sum(row_sums(cells, standardised)[filled] ** 2 / counts))
    within = (total - explained) / (total - len(counts)) if total > len(counts) else 1.0
    between = (explained - (len(counts) - 1) * within) / max(total - counts @ counts / total, 1)
    return float(np.clip(within / max(between, 1e-9), *_SHRINKAGE_LIMITS))
