"""EASE."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf.core.layers import Table
from enmf.core.recommender import Recommender
from enmf.core.settings import Range, setting
from enmf.ops.item_item import ridge_inverse
from enmf.ranking.item_item import Inverse
from enmf.ranking.scorers import Scorer
from enmf.support.memory import require_memory

_BYTES_PER_ENTRY = 16  # The inverse, and at most three working copies of it.


class EASE(Recommender):
    """The embarrassingly shallow autoencoder (Steck, WWW 2019).

    The scores are XB, for the item-by-item matrix B with a zero diagonal that minimises

        |X - XB|^2 + penalty * |B|^2

    With K = (X'X + penalty * I)^-1 that is B_ij = -K_ij / K_jj. Only K is stored.
    """

    penalty: float = setting(None, above=0, search=Range(20.0, 3000.0, log=True))

    few_large_steps = True

    def defaults(self) -> dict[str, Any]:
        return {"penalty": 100 + 2 * len(self.data.positives) / self.data.shape[1]}

    def create_weights(self) -> None:
        require_memory(_BYTES_PER_ENTRY * self.num_items**2, f"EASE on {self.num_items:,} items")
        self.inverse = Table(self.num_items, self.num_items, name="inverse", trainable=False)

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        inverse = ridge_inverse(self.data.positives, self.penalty)
        self.inverse.assign(inverse)
        return {"loss": tf.reduce_sum(1 / tf.linalg.diag_part(inverse) - self.penalty)}

    def recount(self) -> None:
        self.train_step(())

    def make_scorer(self) -> Scorer:
        return Inverse(self.data, np.asarray(self.inverse()))
