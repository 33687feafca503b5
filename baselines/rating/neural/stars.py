"""Any rating scale as 1 to 5 stars, for models that were published on uncentred ratings."""

from typing import Any, NamedTuple

import tensorflow as tf

from enmf.core.rating import RatingFactorModel
from enmf.ranking.rating_scale import RatingScale


class Stars(NamedTuple):
    """The lowest training rating is 1 star and the highest 5, so 0 can stand for a missing one."""

    zero: float  # The standardised rating that 0 stars would be.
    size: float  # One star, in standardised ratings.

    @classmethod
    def on(cls, scale: RatingScale) -> Stars:
        size = ((scale.high - scale.low) / 4 or 1.0) / scale.spread
        return cls(scale.standardise(scale.low) - size, size)

    def of(self, standardised: Any) -> Any:
        return (standardised - self.zero) / self.size


def star_factors(
    model: RatingFactorModel, users: tf.Tensor, items: tf.Tensor, offset: Any = 0.0
) -> tuple[tf.Tensor, tf.Tensor]:
    """The `factors` of a model that predicts `users[u] . items[i] + offset` stars."""
    zero, size = Stars.on(model.scale)
    constant = tf.fill(tf.shape(items)[:1], zero + size * offset)
    return model.user_rows(size * users), model.item_rows(items, constant)
