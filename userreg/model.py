"""UserReg: BiasedMF in which each user is pulled towards the items that they liked."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.rating.alternating import SWEEPS, AlternatingModel, Anchor
from enmf.core.settings import Range, setting
from enmf.ranking.rating.least_squares import Pull, TowardsLikes
from userreg.likes import Likes


class UserReg(AlternatingModel):
    """UserReg (Zhang, Ganchev, Nikolov and Stevenson, 2021).

    It predicts mean + b_u + b_i + p_u . q_i (Eq. 3). With c_u the mean of q_j over the items that
    user u liked, it minimises, on standardised ratings (Eq. 5, rebuilt from the paper's text):

        sum of e^2 + beta * sum_u |p_u - c_u|^2 + the penalties of BiasedMF

    A user who liked nothing has no second term. Settings left at None are derived from the data.

    Args:
        dim: The number of factors.
        beta: The strength of the pull; 0 gives BiasedMF.
        liked: An item is liked if its rating is above the "user_mean" or the "global_mean".
        penalty: The paper's lambda: the weight of every vector's squared length.
        rating_penalty: The same, charged for each rating. If only one of the two is given, the
            other is 0.
        bias_penalty: The weight of every squared bias.
        item_bias_penalty: Replaces `bias_penalty` for items.
        solver: "least_squares", or the paper's "gradient" descent on all ratings at once.
        learning_rate: For "gradient".
        momentum: For "gradient". The paper's steps have none.

    >>> from enmf.interactions import demo
    >>> train, test = demo().split_random(0.1)
    >>> model = UserReg(dim=8)
    >>> history = model.fit(train, verbose=0)
    >>> list(model.evaluate(test, return_dict=True))
    ['loss', 'rmse', 'mae']
    """

    beta: float = setting(None, at_least=0, search=Range(0.3, 60.0, log=True))
    liked: str = setting("user_mean", choices=("user_mean", "global_mean"))
    solver: str = setting("least_squares", choices=("least_squares", "gradient"))
    learning_rate: float = setting(None, above=0)
    momentum: float = setting(0.9, at_least=0, below=1)
    epochs: int = setting(None, at_least=0)

    def default_penalties(self) -> tuple[float, float]:
        # Users bear penalty + beta and items penalty alone. What matters is the geometric mean.
        level, per_rating = super().default_penalties()
        return round(math.hypot(level, self._beta() / 2) - self._beta() / 2, 2), per_rating

    def defaults(self) -> dict[str, Any]:
        chosen = super().defaults() | {"beta": self._beta()}
        chosen["epochs"] = 300 if self.solver == "gradient" else SWEEPS
        # A step is stable below the inverse of the objective's largest curvature.
        values = {
            k: v if (given := self.fixed_setting(k)) is None else given for k, v in chosen.items()
        }
        most = int(max(self.data.seen.counts.max(), self.data.seen.column_counts.max()))
        penalties = sum(values[name] for name in chosen if name.endswith("penalty"))
        curvature = most * (1 + values["rating_penalty"]) + penalties + 2 * values["beta"]
        return chosen | {"learning_rate": 0.5 / curvature}

    def default_optimizer(self) -> keras.Optimizer | None:
        if self.solver == "gradient":
            return keras.optimizers.SGD(self.learning_rate, self.momentum)
        return None

    def prepare(self) -> None:
        self.likes = Likes(self.data.seen, self.scale.ratings, self._threshold())
        self.pulls = np.float32(self.beta) * self.likes.likes_any  # beta, or 0, for each user.

    def objective(self) -> tf.Tensor:
        """Eq. 5."""
        p, q, b_u, b_i = self.p(), self.q(), self.user_biases(), self.item_biases()
        users = tf.concat([p, b_u[:, None], tf.ones([self.num_users, 1])], 1)
        items = tf.concat([q, tf.ones([self.num_items, 1]), b_i[:, None]], 1)
        predicted = ops.cell_scores(self.data.seen, users, items)  # Eq. 3
        e = ops.constant(self.scale.standardised) - predicted
        c = self.likes.mean_of(q)
        pull = tf.reduce_sum(self.pulls[:, None] * (p - c) ** 2)
        return tf.reduce_sum(e**2) + pull + self.user_penalty() + self.item_penalty()

    def sweep(self) -> tf.Tensor:
        """The default solver: all users, then all items. Returns Eq. 5 between the two halves.

        Given Q, the objective is a ridge regression for each user, which is solved exactly:

            [p_u, b_u] = argmin  sum_i e_ui^2 + beta |p_u - c_u|^2 + u's penalties

        Given P, the pull ties together the L_u items that a user liked. By Jensen's inequality it
        is at most the mean over them of beta |p_u - c_u - (the move of q_i)|^2, and equal to that
        before any move. So a ridge regression for each item lowers the objective too:

            [q_i, b_i] = argmin  sum_u e_ui^2 + beta s_i |q_i - (present q_i + g_i)|^2 + penalties

        where, over the users who liked i, s_i = sum 1 / L_u and g_i = sum (p_u - c_u) / L_u / s_i.
        """
        c = self.likes.mean_of(self.q())
        loss = self.solve_users(Anchor(self.pulls, c)) + self.item_penalty()

        gaps_and_ones = tf.pad(self.p() - c, [[0, 0], [0, 1]], constant_values=1.0)
        gaps, s = tf.split(self.likes.shared_out(gaps_and_ones), [self.dim, 1], axis=1)
        g = tf.math.divide_no_nan(gaps, s)
        self.solve_items(Anchor(self.beta * s[:, 0], self.q() + g))
        return loss

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        if self.solver == "least_squares":
            return {"loss": self.sweep()}
        with tf.GradientTape() as tape:  # Eqs. 7 to 10
            loss = self.objective()
        self.descend(tape, loss)
        return {"loss": loss}

    def newcomer_pull(self) -> Pull:
        return TowardsLikes(self.beta, np.asarray(self.q()), self._threshold())

    def _beta(self) -> float:
        given = self.fixed_setting("beta")
        return super().default_penalties()[0] / 2 if given is None else given

    def _threshold(self) -> float | None:
        return self.scale.mean if self.liked == "global_mean" else None
