"""Biases: how high each user rates, and how high each item is rated."""

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingFactorModel
from enmf.core.settings import Range, setting
from enmf.ranking.factors import Factors
from enmf.ranking.rating.least_squares import (
    RatingFoldIn,
)
from enmf.ranking.rating.scorer import Ratings
from enmf.support.arrays import Floats


class Biases(RatingFactorModel):
    """Predicts mean + b_u + b_i (Koren, 2008), by alternating least squares on

        sum of e^2 + user_penalty * sum of b_u^2 + item_penalty * sum of b_i^2

    By default each penalty is the variance of ratings within users (or items) over that between.
    """

    user_penalty: float = setting(None, above=0, search=Range(0.5, 30.0, log=True))
    item_penalty: float = setting(None, above=0, search=Range(0.5, 30.0, log=True))
    epochs: int = setting(10, at_least=0)

    few_large_steps = True
    scores_untrained = True

    def defaults(self) -> dict[str, Any]:
        return dict(zip(("user_penalty", "item_penalty"), self.scale.shrinkage, strict=True))

    def create_weights(self) -> None:
        self.user_biases = Table(self.num_users, name="user_biases")
        self.item_biases = Table(self.num_items, name="item_biases")

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        seen, scale = self.data.seen, self.scale
        users = _solve(seen, scale.standardised, self.item_biases(), self.user_penalty).rows[:, 0]
        items, loss = _solve(seen.T, scale.standardised_by_item, users, self.item_penalty)
        self.user_biases.assign(users)
        self.item_biases.assign(items[:, 0])
        return {"loss": loss + self.user_penalty * tf.reduce_sum(users**2)}

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        p, q = (tf.zeros([count, 0]) for count in self.data.shape)
        return self.user_rows(p, self.user_biases()), self.item_rows(q, self.item_biases())

    def factor_scorer(self) -> Factors:
        items = np.empty((self.num_items, 0), np.float32), np.asarray(self.item_biases())
        fold_in = RatingFoldIn(self.data, *items, 0.0, self.user_penalty)
        return replace(super().factor_scorer(), fold_in=fold_in)

    def make_scorer(self) -> Ratings:
        biases = np.asarray(self.user_biases()), np.asarray(self.item_biases())
        return replace(super().make_scorer(), biases=biases)


def _solve(cells: ops.Cells, ratings: Floats, other: tf.Tensor, penalty: float) -> ops.Solution:
    ones = tf.ones([cells.shape[1], 1])
    return ops.solve_rows(ops.RowProblems(cells, ones, 1.0, ratings, other, ridge=penalty))
