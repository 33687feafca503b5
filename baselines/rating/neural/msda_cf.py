"""mSDA-CF: factors tied to attributes through a marginalised denoising auto-encoder."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from baselines.rating.neural.content import ContentFactors, as_dense, both_features
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating.start import padded
from enmf.core.settings import Range, setting
from enmf.support.arrays import Floats

_RIDGE, _BOOST = 1e-3, 2e-6  # They keep every inverse regular.


class Tie(NamedTuple):
    """For given factors P, the best auto-encoder W and projection B."""

    denoised: tf.Tensor  # The mean of Xn W.
    projection: tf.Tensor  # B.
    loss: tf.Tensor


class Denoiser:
    """Attributes X, and the exact moments of Xn, which is X with entries zeroed at random."""

    def __init__(self, features: Floats, corruption: float) -> None:
        self.features, self.kept = tf.constant(features, tf.float64), 1 - corruption
        self.gram = tf.matmul(self.features, self.features, transpose_a=True)
        noise = corruption * self.kept * tf.linalg.diag_part(self.gram)
        self.moment = self.kept**2 * self.gram + tf.linalg.diag(noise + _RIDGE)  # E[Xn' Xn]

    def next_layer(self) -> Floats:
        """tanh(X W), for the W that is tied to nothing."""
        return tf.tanh(self.features @ tf.linalg.solve(self.moment, self.kept * self.gram)).numpy()

    def tie(self, factors: tf.Tensor, weight: float) -> Tie:
        """Minimise E|X - Xn W|^2 + weight * (E|P B - Xn W|^2 + |B|^2) over W and B together."""
        factors = tf.cast(factors, tf.float64)
        cross = self.kept * tf.matmul(factors, self.features, transpose_a=True)
        gram = tf.matmul(factors, factors, transpose_a=True)
        to_projection = tf.linalg.solve(gram + np.eye(factors.shape[1]), cross)  # Times W.
        explained = tf.matmul(cross, to_projection, transpose_a=True)
        w = tf.linalg.solve((1 + weight) * self.moment - weight * explained, self.kept * self.gram)
        loss = tf.linalg.trace(self.gram) - self.kept * tf.reduce_sum(self.gram * w)
        parts = self.kept * self.features @ w, to_projection @ w, loss
        return Tie(*(tf.cast(part, tf.float32) for part in parts))


class MSDACF(ContentFactors):
    """mSDA-CF (Li, Kawale and Fu, 2015). A reconstruction: there is no code to check it against.

    To BiasedMF's objective it adds, for users and likewise for items,

        attribute_weight * (E|X - Xn W|^2 + tie * (E|P B - Xn W|^2 + |B|^2))

    where X holds the attributes and Xn is X with entries zeroed at random. The expectations are
    exact. A sweep solves W and B together in closed form, and then P by least squares, where the
    paper takes gradient steps. The term |B|^2 is an addition: without it, a column of P that is
    too small to affect any rating satisfies the tie.

    Args:
        attribute_weight: The weight of the attributes' terms beside the ratings' squared error.
        tie: The paper's lambda.
        corruption: The share of attributes that is zeroed.
        plain_layers: How many untied denoisers the attributes pass first. The paper's stack of
            three ties the middle one; the layer after it changes no prediction.
        biased: False is the paper's model, p_u . q_i on uncentred ratings. The default adds the
            mean and biases.
    """

    attribute_weight: float = setting(30.0, at_least=0, search=Range(1.0, 3000.0, log=True))
    tie: float = setting(0.2, at_least=0)
    corruption: float = setting(0.3, at_least=0, below=1, search=Range(0.05, 0.8))
    plain_layers: int = setting(1, at_least=0)

    def default_penalties(self) -> tuple[float, float]:
        return super().default_penalties() if self.biased else (0.0, 0.1)

    def prepare(self) -> None:
        self.user_denoiser, self.item_denoiser = map(self.stack, both_features(self.data.log))

    def stack(self, features: Any) -> Denoiser:
        denoiser = Denoiser(as_dense(features), self.corruption)
        for _ in range(self.plain_layers):
            denoiser = Denoiser(denoiser.next_layer(), self.corruption)
        return denoiser

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """One sweep. The loss is the objective between its two halves."""
        seen, scale = self.data.seen, self.scale
        users, items = (self.p, self.user_biases), (self.q, self.item_biases)
        user_tie = self.user_denoiser.tie(self.p(), self.tie)
        item_tie = self.item_denoiser.tie(self.q(), self.tie)
        loss = self.solve_tied(seen, scale.standardised, user_tie, users, items)
        loss += self.item_penalty() + self.attribute_weight * item_tie.loss
        self.solve_tied(seen.T, scale.standardised_by_item, item_tie, items, users)
        return {"loss": loss}

    def solve_tied(
        self,
        cells: ops.Cells,
        ratings: Floats,
        tie: Tie,
        own: tuple[Table, Table],
        other: tuple[Table, Table],
    ) -> tf.Tensor:
        """Set one side to its optimum. Returns the objective without the other side's terms."""
        table, weight = padded(self.with_ones(other[0]())), self.attribute_weight * self.tie
        projection = tf.pad(tie.projection, [[0, table.shape[1] - self.dim], [0, 0]])
        on_vector, on_bias = self.ridges(cells)
        # The two differ by the same amount in every row.
        extra_ridge = np.diag((np.arange(table.shape[1]) < self.dim) * (on_vector - on_bias)[0])
        problems = ops.RowProblems(
            cells,
            table,
            targets=self.targets(ratings),
            offsets=other[1](),
            gram=weight * tf.matmul(projection, projection, transpose_b=True) + extra_ridge,
            ridge=on_bias + _RIDGE,
            boost=_BOOST,
            pull=weight * tf.matmul(tie.denoised, projection, transpose_b=True),
        )
        # The rows' objectives lack the part of the tie that does not depend on them.
        before = own[0]() @ tie.projection
        varying = weight * tf.reduce_sum(before * (before - 2 * tie.denoised))
        rows, objective = ops.solve_rows(problems)
        own[0].assign(rows[:, : self.dim])
        own[1].assign(rows[:, self.dim])
        return objective + self.attribute_weight * tie.loss - varying
