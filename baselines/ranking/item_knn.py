"""ItemKNN."""

from typing import Any

import numpy as np
import tensorflow as tf

from baselines.ranking.item_item import ItemItemModel
from enmf import ops
from enmf.core.layers import Table
from enmf.core.settings import Range, setting
from enmf.kernels.wide_products import nearest_columns, sparse_sparse
from enmf.support.arrays import Floats

_SIDES = ("history", "candidate")


class ItemKNN(ItemItemModel):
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

    def score_histories(self, histories: ops.Cells) -> Floats:
        return sparse_sparse(histories, *self.cached(self.neighbours_of, self._votes))

    def _votes(self) -> tuple[ops.Cells, Floats]:
        """For each item of a history, the candidates that it adds to, and how much."""
        similarities = np.asarray(self.similarities())
        kept = similarities != 0
        voters, candidates = np.nonzero(kept)[0], self.nearest.numpy()[kept]
        if self.neighbours_of == "candidate":
            voters, candidates = candidates, voters
        cells, order = ops.Cells.group(voters, candidates, (self.num_items, self.num_items))
        return cells, similarities[kept][order]
