"""Biases: how high each user rates, and how high each item is rated."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingModel
from enmf.core.settings import Range, setting
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints


class Biases(RatingModel):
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

    def known_biases(self) -> tuple[Floats, Floats]:
        return self.cached(
            "biases", lambda: (self.user_biases().numpy(), self.item_biases().numpy())
        )

    def score_pairs(self, users: Ints, items: Ints) -> Floats:
        return self.fallback(users, items)

    def score_rows(self, users: Ints) -> Floats:
        return self.fallback(users[:, None], np.arange(self.num_items))

    def score_newcomers(self, newcomers: TrainingSet, users: Ints) -> tf.Tensor:
        seen, items = newcomers.seen, self.item_biases()
        ratings = self.scale.standardise(newcomers.ratings)[seen.positions(users)]
        biases = _solve(seen.take_rows(users), ratings, items, self.user_penalty).rows
        return self.scale.restore(biases + items)


def _solve(cells: ops.Cells, ratings: Floats, other: tf.Tensor, penalty: float) -> ops.Solution:
    ones = tf.ones([cells.shape[1], 1])
    return ops.solve_rows(ops.RowProblems(cells, ones, 1.0, ratings, other, ridge=penalty))
