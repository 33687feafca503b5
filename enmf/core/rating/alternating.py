"""Matrix factorisation of ratings by alternating least squares: what UserReg and BiasedMF share."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingFactorModel
from enmf.core.rating.start import RATING_PENALTY, Residuals, suited_penalty
from enmf.core.settings import Range, setting
from enmf.ranking.factors import Factors
from enmf.ranking.rating.least_squares import Pull, RatingFoldIn, row_problems
from enmf.support.arrays import Floats

SWEEPS = 15


class Anchor(NamedTuple):
    """One more term of the objective: the sum over rows of `weights[r] * |x_r - centres[r]|^2`."""

    weights: Any
    centres: tf.Tensor


class Rows(NamedTuple):
    """One side's solution, and its error, penalties and anchor term added up."""

    vectors: tf.Tensor
    biases: tf.Tensor
    objective: tf.Tensor


class AlternatingModel(RatingFactorModel):
    """Predicts mean + b_u + b_i + p_u . q_i. On standardised ratings it minimises

        sum of e^2 + sum over users and items, each with n ratings, of
            (penalty + rating_penalty * n) * |vector|^2 + (bias_penalty + rating_penalty * n) * b^2

    A subclass adds terms by passing an `Anchor` to `solve_users` or `solve_items`.
    """

    dim: int = setting(10, at_least=1)
    penalty: float = setting(None, at_least=0, search=Range(1.0, 40.0, log=True))
    rating_penalty: float = setting(None, at_least=0, search=Range(0.005, 0.3, log=True))
    bias_penalty: float = setting(None, at_least=0, search=Range(1.0, 20.0, log=True))
    item_bias_penalty: float = setting(None, at_least=0, search=Range(1.0, 20.0, log=True))
    epochs: int = setting(SWEEPS, at_least=0)

    few_large_steps = True

    biased: ClassVar[bool] = True
    """If False, the biases stay at 0."""

    anchors_are_penalties: ClassVar[bool] = False
    """Whether an `Anchor` takes the place of the vectors' penalty, which pulls towards 0."""

    def default_penalties(self) -> tuple[float, float]:
        """`penalty` and `rating_penalty`, if neither is given."""
        level = self.cached("suited penalty", lambda: suited_penalty(self.scale, self.seed))
        return level, RATING_PENALTY

    def defaults(self) -> dict[str, Any]:
        # The biases come first: transposing the ratings gives the transposed cells for free.
        both = self.fixed_setting("bias_penalty")
        users, items = self.scale.shrinkage if both is None else (both, both)
        biases = {"bias_penalty": users, "item_bias_penalty": items}
        chosen = any(self.fixed_setting(name) is not None for name in ("penalty", "rating_penalty"))
        overall, per_rating = (0.0, 0.0) if chosen else self.default_penalties()
        return {"penalty": overall, "rating_penalty": per_rating} | biases

    def create_weights(self) -> None:
        self.p = Table(self.num_users, self.dim, name="users")
        self.q = Table(self.num_items, self.dim, name="items")
        self.user_biases = Table(self.num_users, name="user_biases")
        self.item_biases = Table(self.num_items, name="item_biases")

    def initialize(self) -> None:
        residuals = Residuals.of(self.scale)
        self.q.assign(residuals.item_vectors(self.dim, self.rng))
        self.item_biases.assign(residuals.item_biases)

    def start_without_biases(self, level: float) -> None:
        """Let the first factor stand for the items' biases and the targets' mean `level`."""
        first = (level + self.item_biases()[:, None]) / (1 + abs(level)) ** 0.5
        self.q.assign(tf.concat([first, self.q()[:, :-1]], 1))
        self.item_biases.assign(tf.zeros([self.num_items]))

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        users = self.user_rows(self.p(), self.user_biases())
        return users, self.item_rows(self.q(), self.item_biases() + self.origin())

    def origin(self) -> float:
        """The standardised rating that a score of 0 predicts: by default the mean."""
        return 0.0

    def targets(self, ratings: Floats) -> Floats:
        """What the model fits, given standardised ratings."""
        return ratings - np.float32(origin) if (origin := self.origin()) else ratings

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """One sweep. The loss is the objective between its two halves."""
        loss = self.solve_users() + self.item_penalty()
        self.solve_items()
        return {"loss": loss}

    def solve_users(self, anchor: Anchor | None = None) -> tf.Tensor:
        """Set every user to their optimum. Returns the objective without the items' penalty."""
        ratings = self.scale.standardised
        rows = self.solve(self.data.seen, ratings, self.q(), self.item_biases(), anchor)
        self.p.assign(rows.vectors)
        self.user_biases.assign(rows.biases)
        return rows.objective

    def solve_items(self, anchor: Anchor | None = None) -> tf.Tensor:
        """Set every item to its optimum. Returns the objective without the users' penalty."""
        ratings = self.scale.standardised_by_item
        rows = self.solve(self.data.seen.T, ratings, self.p(), self.user_biases(), anchor)
        self.q.assign(rows.vectors)
        self.item_biases.assign(rows.biases)
        return rows.objective

    def newcomer_pull(self) -> Pull:
        """The anchor that `solve_users` is given, for users whom the model was not trained on."""
        return Pull()

    def factor_scorer(self) -> Factors:
        items = np.asarray(self.q()), np.asarray(self.item_biases())
        penalties: tuple[float, float, float] = self.penalty, self.bias_penalty, self.rating_penalty
        pull = self.newcomer_pull()
        fold_in = RatingFoldIn(self.data, *items, *penalties, self.biased, self.origin(), pull)
        return replace(super().factor_scorer(), fold_in=fold_in)

    def ridges(self, cells: ops.Cells) -> tuple[Floats, Floats]:
        """For each row of `cells`, the weights of the penalties on its vector and on its bias."""
        per_rating = np.float32(self.rating_penalty) * cells.counts.astype(np.float32)
        on_bias = self.item_bias_penalty if cells is self.data.seen.T else self.bias_penalty
        return per_rating + self.penalty, per_rating + on_bias

    def with_ones(self, vectors: tf.Tensor) -> tf.Tensor:
        """What the other side's [vector, bias] is multiplied by."""
        return tf.pad(vectors, [[0, 0], [0, 1]], constant_values=float(self.biased))

    def user_penalty(self) -> tf.Tensor:
        return self._penalty(self.data.seen, self.p(), self.user_biases())

    def item_penalty(self) -> tf.Tensor:
        return self._penalty(self.data.seen.T, self.q(), self.item_biases())

    def solve(
        self,
        cells: ops.Cells,
        ratings: Floats,
        other: tf.Tensor,
        other_biases: tf.Tensor,
        anchor: Anchor | None = None,
    ) -> Rows:
        """The best vector and bias for each row of `cells`, given the `other` side."""
        dim, pull, constant = self.dim, None, 0.0
        on_vector, on_bias = self.ridges(cells)
        if anchor is not None:
            pull = tf.reshape(anchor.weights, [-1, 1]) * anchor.centres
            on_vector = anchor.weights + (0.0 if self.anchors_are_penalties else on_vector)
            constant = tf.reduce_sum(pull * anchor.centres)
            pull = tf.pad(pull, [[0, 0], [0, 1]])
        targets, table = self.targets(ratings), self.with_ones(other)
        problems = row_problems(cells, targets, table, other_biases, (on_vector, on_bias), pull)
        rows, objective = ops.solve_rows(problems)
        return Rows(rows[:, :dim], rows[:, dim], objective + constant)

    def _penalty(self, cells: ops.Cells, vectors: tf.Tensor, biases: tf.Tensor) -> tf.Tensor:
        on_vector, on_bias = self.ridges(cells)
        return tf.reduce_sum(on_vector * tf.reduce_sum(vectors**2, 1) + on_bias * biases**2)
