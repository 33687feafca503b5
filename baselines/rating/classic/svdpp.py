"""SVD++: BiasedMF in which a user is also described by which items they rated."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating.alternating import AlternatingModel, Anchor
from enmf.core.rating.start import padded
from enmf.core.settings import Range, setting
from enmf.ops.coupled import conjugate_gradients
from enmf.ranking.rating.least_squares import Pull, TowardsImplicit
from enmf.support.arrays import Floats

_STEPS = 2


class SVDpp(AlternatingModel):
    """SVD++ (Koren, 2008), in time linear in the number of ratings.

    It predicts mean + b_u + b_i + q_i . (f_u + z_u), where z_u is the sum of w_j over the user's
    n_u items, divided by sqrt(n_u). The objective is BiasedMF's on f, q and the biases, plus
    `implicit_penalty * |W|^2`.

    The table `p` holds the sum f_u + z_u. The penalty on f_u then pulls p_u towards z_u, so that
    users and items are solved as in BiasedMF, and W is a ridge regression of P on who rated what.
    """

    implicit_penalty: float = setting(None, above=0, search=Range(2.0, 300.0, log=True))

    anchors_are_penalties = True

    def defaults(self) -> dict[str, Any]:
        if self.fixed_setting("implicit_penalty") is not None:
            return super().defaults()
        return super().defaults() | {"implicit_penalty": 5 * self.default_penalties()[0]}

    def create_weights(self) -> None:
        super().create_weights()
        self.w = Table(self.num_items, self.dim, name="implicit_items")

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        seen = self.data.seen
        anchor = Anchor(self.ridges(seen)[0], implicit_sums(seen, self.w()))
        loss = self.solve_users(anchor) + self.item_penalty()
        loss += self.implicit_penalty * tf.reduce_sum(self.w() ** 2)
        self.solve_items()
        self.improve_implicit()
        return {"loss": loss}

    def newcomer_pull(self) -> Pull:
        return TowardsImplicit(np.asarray(self.w()))

    def improve_implicit(self) -> None:
        """Move W towards the minimum of sum_u ridge_u * |p_u - z_u|^2 + its own penalty."""
        seen = self.data.seen
        scales = inverse_roots(seen) * self.ridges(seen)[0][:, None]

        def gathered(users: tf.Tensor) -> tf.Tensor:
            return ops.sparse_dense(seen.T, 1.0, padded(scales * users))[:, : users.shape[1]]

        def times(w: tf.Tensor) -> tf.Tensor:
            return gathered(implicit_sums(seen, w)) + self.implicit_penalty * w

        diagonal = gathered(inverse_roots(seen)) + self.implicit_penalty
        self.w.assign(conjugate_gradients(times, gathered(self.p()), self.w(), diagonal, _STEPS))


def implicit_sums(cells: ops.Cells, table: tf.Tensor) -> tf.Tensor:
    """For each row of `cells`, the sum of its columns' rows in `table`, over sqrt(their count)."""
    return inverse_roots(cells) * ops.sparse_dense(cells, 1.0, padded(table))[:, : table.shape[1]]


def inverse_roots(cells: ops.Cells) -> Floats:
    return np.maximum(cells.counts, 1).astype(np.float32)[:, None] ** -0.5
