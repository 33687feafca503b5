"""ItemKNN."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.recommender import Recommender
from enmf.core.settings import Range, setting
from enmf.kernels.wide_products import nearest_columns
from enmf.ranking.item_item import Neighbours
from enmf.ranking.scorers import Scorer

_SIDES = ("history", "candidate")


class ItemKNN(Recommender):
    """Item-based neighbours (Sarwar, Karypis, Konstan and Riedl, WWW 2001), for implicit feedback.

    Items with n_i and n_j users, c_ij of them in common, have the similarity

        S_ij = c_ij / (sqrt(n_i * n_j) + shrinkage)

    A candidate scores the sum of its similarities to the user's history. Unlike in the paper's
    rating form the sum is not normalised, which would make every score 1. There is no objective,
    so the logged loss is 0.

    Args:
        neighbours: How many of its largest similarities an item keeps.
        neighbours_of: Whose neighbours count: those of each "candidate", as in the paper, or of
            each "history" item, as in implicit and irspack.
    """

    neighbours: int = setting(200, at_least=1, search=Range(10, 1500, log=True))
    neighbours_of: str = setting("candidate", choices=_SIDES, search=_SIDES)
    shrinkage: float = setting(20.0, at_least=0, search=Range(0.5, 2000.0, log=True))

    few_large_steps = True

    def create_weights(self) -> None:
        shape = self.num_items, min(self.neighbours, self.num_items)
        self.similarities = Table(*shape, name="similarities", trainable=False)
        self.nearest = self.add_weight(shape, "zeros", "int64", trainable=False, name="nearest")

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        k = self.nearest.shape[1]
        nearest, similarities = nearest_columns(self.data.positives, k, self.shrinkage)
        self.nearest.assign(ops.constant(nearest.astype(np.int64)))
        self.similarities.assign(ops.constant(similarities))
        return {"loss": tf.zeros([])}

    def recount(self) -> None:
        self.train_step(())

    def make_scorer(self) -> Scorer:
        nearest, similarities = self.nearest.numpy(), np.asarray(self.similarities())
        return Neighbours.of(self.data, nearest, similarities, self.neighbours_of)
