"""Models that descend on all the ratings at once: the base of the social and meta-path ones."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import special

from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import GradientRatingModel, RatingFactorModel
from enmf.core.settings import Range, setting
from enmf.ranking.factors import Factors
from enmf.support.arrays import Floats, Ints


class FullBatchModel(GradientRatingModel):
    """Takes one Adam step an epoch, on errors measured in the ratings' standard deviations."""

    learning_rate: float = setting(0.1, above=0, search=Range(0.01, 0.2, log=True))
    epochs: int = setting(120, at_least=0)

    batch_size = None  # type: ignore[assignment]

    start_spread = 0.05


class UnbiasedModel(FullBatchModel):
    """A model without a mean or biases, whose inner products must carry the ratings' level.

    Every vector starts near `start`, at which the model predicts the mean rating, and a table
    holds the offsets from there. A vector with n ratings costs

        (penalty + rating_penalty * n) * |vector - centre|^2.

    In the papers the centre is 0 (`centred=False`), which drags users and items with few ratings
    to the bottom of the scale. By default it is `start`.
    """

    dim: int = setting(10, at_least=1)
    penalty: float = setting(None, at_least=0, search=Range(0.1, 60.0, log=True))
    rating_penalty: float = setting(None, at_least=0, search=Range(0.003, 0.5, log=True))
    centred: bool = setting(True)

    def defaults(self) -> dict[str, Any]:
        overall, per_rating = (10.0, 0.03) if self.centred else (0.1, 0.15)
        return {"penalty": overall, "rating_penalty": per_rating}

    @property
    def scores_untrained(self) -> bool:  # type: ignore[override]
        return self.centred

    def level(self) -> float:
        """The inner product that stands for the mean rating.

        On star scales 0 stands for a rating of 0, as in the papers; other scales are shifted.
        """
        return float(np.clip(self.scale.mean / self.scale.spread, 2, 5))

    def start(self) -> float:
        """Each entry of the vector whose product with itself is `level`."""
        return math.sqrt(self.level() / self.dim)

    def standardised(self, products: Any) -> Any:
        """The standardised ratings that inner products stand for."""
        return products - self.level()

    def error(self, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """The squared error that these vectors make on the training ratings."""
        predicted = self.standardised(ops.cell_scores(self.data.seen, users, items))
        return tf.reduce_sum((predicted - ops.constant(self.scale.standardised)) ** 2)

    def shrinkage(self, table: Table, counts: Ints) -> tf.Tensor:
        """The penalty on a table whose rows have `counts` observations."""
        offsets = table() if self.centred else table() + self.start()
        return ridge(offsets, self.penalty + self.rating_penalty * counts)


class ProductModel(UnbiasedModel, RatingFactorModel):
    """Predicts p_u . q_i."""

    def create_weights(self) -> None:
        self.p = self.random_table(self.num_users, self.dim, name="users")
        self.q = self.random_table(self.num_items, self.dim, name="items")

    def vectors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.p() + self.start(), self.q() + self.start()

    def factorisation_loss(self) -> tf.Tensor:
        """The squared error, and the penalties on P and Q."""
        seen = self.data.seen
        penalties = self.shrinkage(self.p, seen.counts) + self.shrinkage(self.q, seen.column_counts)
        return self.error(*self.vectors()) + penalties

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        users, items = self.vectors()
        return self.user_rows(users), self.item_rows(
            items, tf.fill([self.num_items], -self.level())
        )

    def factor_scorer(self) -> Factors:
        return replace(super().factor_scorer(), centred=True)


class LogisticModel(UnbiasedModel):
    """Predicts low + (high - low) * sigmoid(p_u . q_i), for the p and q of `vectors`."""

    def vectors(self) -> tuple[tf.Tensor, tf.Tensor]:
        raise NotImplementedError

    def level(self) -> float:
        """The mean rating's logit, as in the papers, unless the vectors would start near 0."""
        return max(self._mean_logit(), 0.5)

    def standardised(self, products: Any) -> Any:
        scale, shares = self.scale, tf.sigmoid(products - self.level() + self._mean_logit())
        return scale.standardise(scale.low) + (scale.high - scale.low) / scale.spread * shares

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        p, q = self._vector_arrays()
        return self.scale.restore(self.standardised(np.einsum("ij,ij->i", p[users], q[items])))

    def score_rows(self, users: Ints) -> tf.Tensor:
        p, q = self._vector_arrays()
        return self.scale.restore(self.standardised(p[users] @ q.T))

    def _vector_arrays(self) -> list[Floats]:
        return self.cached("vectors", lambda: [np.array(table) for table in self.vectors()])

    def _mean_logit(self) -> float:
        low, high = self.scale.low, self.scale.high
        return float(special.logit((self.scale.mean - low) / (high - low))) if high > low else 0.0


def ridge(table: tf.Tensor, weights: Floats) -> tf.Tensor:
    """The sum of the rows' squared lengths, each times its weight."""
    squares = tf.reshape(table**2, [len(weights), -1])
    return tf.reduce_sum(ops.constant(weights.astype(np.float32)[:, None]) * squares)
