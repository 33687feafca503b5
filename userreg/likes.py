"""Which items each user liked, as an operator that averages over them."""

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.ranking.rating.least_squares import liked_cells
from enmf.support.arrays import Floats


class Likes:
    """The cells whose rating is above `threshold` or, if that is None, above the user's mean."""

    def __init__(self, seen: ops.Cells, ratings: Floats, threshold: float | None) -> None:
        self._liked = seen.where(liked_cells(seen, ratings, threshold))
        self.likes_any = self._liked.counts > 0
        self._shares = 1 / np.maximum(self._liked.counts, 1).astype(np.float32)

    def mean_of(self, items: tf.Tensor) -> tf.Tensor:
        """For each user, the mean of their liked items' rows; 0 if they liked none."""
        return ops.sparse_dense(self._liked, 1.0, items, self._shares)

    def shared_out(self, users: tf.Tensor) -> tf.Tensor:
        """The transpose of `mean_of`: each user's row, divided among their liked items."""
        return ops.sparse_dense(self._liked.T, 1.0, ops.constant(self._shares[:, None]) * users)
