"""Which items each user liked, as an operator that averages over them."""

from functools import cached_property

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.ranking.rating.least_squares import liked_cells
from enmf.ranking.rating_scale import row_sums
from enmf.support.arrays import Floats


class Likes:
    """The cells whose rating is above `threshold` or, if that is None, above the user's mean."""

    def __init__(self, seen: ops.Cells, ratings: Floats, threshold: float | None) -> None:
        liked = liked_cells(seen, ratings, threshold)
        self._seen, self._liked = seen, liked
        counts = row_sums(seen, liked)
        self.likes_any = counts > 0
        self._shares = 1 / np.maximum(counts, 1)[:, None]

    # Made on first use, when the start of training has given back its arrays of the same size.
    @cached_property
    def _by_user(self) -> Floats:
        return self._liked.astype(np.float32)

    @cached_property
    def _by_item(self) -> Floats:
        return self._seen.transpose_values(self._by_user)

    def mean_of(self, items: tf.Tensor) -> tf.Tensor:
        """For each user, the mean of their liked items' rows; 0 if they liked none."""
        return self._shares * ops.sparse_dense(self._seen, self._by_user, items)

    def shared_out(self, users: tf.Tensor) -> tf.Tensor:
        """The transpose of `mean_of`: each user's row, divided among their liked items."""
        return ops.sparse_dense(self._seen.T, self._by_item, self._shares * users)
