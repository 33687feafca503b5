"""UserReg: BiasedMF in which each user is pulled towards the items that they liked."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.rating.alternating import SWEEPS, AlternatingModel, Anchor
from enmf.core.settings import Range, setting
from enmf.ranking.training_set import TrainingSet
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
        values = chosen | {k: v for k, v in self.get_config().items() if v is not None}
        most = int(max(self.data.seen.counts.max(), self.data.seen.column_counts.max()))
        penalties = sum(values[name] for name in chosen if name.endswith("penalty"))
        curvature = most * (1 + values["rating_penalty"]) + penalties + 2 * values["beta"]
        return chosen | {"learning_rate": 0.5 / curvature}

    def default_optimizer(self) -> keras.Optimizer | None:
        if self.solver == "gradient":
            return keras.optimizers.SGD(self.learning_rate, self.momentum)
        return None

    def prepare(self) -> None:
        self.likes = self._likes_of(self.data)

    def objective(self) -> tf.Tensor:
        """Eq. 5."""
        users = tf.concat([self.p(), self.user_biases()[:, None], tf.ones([self.num_users, 1])], 1)
        items = tf.concat([self.q(), tf.ones([self.num_items, 1]), self.item_biases()[:, None]], 1)
        errors = ops.constant(self.scale.standardised) - ops.cell_scores(
            self.data.seen, users, items
        )
        weights, centres = self._anchor(self.likes)
        pull = tf.reduce_sum(weights[:, None] * (self.p() - centres) ** 2)
        return tf.reduce_sum(errors**2) + pull + self.user_penalty() + self.item_penalty()

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        if self.solver == "gradient":  # Eqs. 7 to 10
            with tf.GradientTape() as tape:
                loss = self.objective()
            self.descend(tape, loss)
            return {"loss": loss}
        anchor = self._anchor(self.likes)
        loss = self.solve_users(anchor) + self.item_penalty()
        self.solve_items(self._bound(anchor.centres))
        return {"loss": loss}

    def newcomer_anchor(self, newcomers: TrainingSet) -> Anchor:
        return self._anchor(self._likes_of(newcomers))

    def _beta(self) -> float:
        given = self.get_config()["beta"]
        return super().default_penalties()[0] / 2 if given is None else given

    def _likes_of(self, data: TrainingSet) -> Likes:
        assert data.ratings is not None
        threshold = self.scale.mean if self.liked == "global_mean" else None
        return Likes(data.seen, data.ratings, threshold)

    def _anchor(self, likes: Likes) -> Anchor:
        return Anchor(np.float32(self.beta) * likes.likes_any, likes.mean_of(self.q()))

    def _bound(self, centres: tf.Tensor) -> Anchor:
        """A bound on the pull that treats items one by one, and touches it at the present Q.

        The pull couples a user's liked items. By Jensen's inequality it is at most the mean over
        them of |p_u - c_u - (the move of q_j)|^2, so lowering the bound lowers the objective.
        """
        gaps = tf.pad(self.p() - centres, [[0, 0], [0, 1]], constant_values=1.0)
        sums, shares = tf.split(self.likes.shared_out(gaps), [self.dim, 1], axis=1)
        return Anchor(self.beta * shares[:, 0], self.q() + tf.math.divide_no_nan(sums, shares))
