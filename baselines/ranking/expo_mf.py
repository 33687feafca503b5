"""ExpoMF."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from baselines.ranking import defaults
from enmf import ops
from enmf.core.factor_model import FactorModel
from enmf.core.layers import Table
from enmf.core.settings import Range, setting
from enmf.ops.blocks import each
from enmf.ops.edges import scattered_sums

_CELLS_PER_BLOCK = 1 << 21
_MARGIN = 1e-6  # Keeps a chance of exposure strictly between 0 and 1.


class ExpoMF(FactorModel):
    """Exposure matrix factorisation (Liang, Charlin, McInerney and Blei, WWW 2016).

    A user sees item i with probability m_i. The cell is then Normal(p_u . q_i, 1 / precision), and
    otherwise 0. The loss is the negative log posterior, before the items' half of the sweep.

    The paper's EM weighs a missing cell by A_ui, the posterior chance that it was seen, and builds
    each row's d x d matrix from all cells. Here the matrix uses A_ui's upper bound, its value at a
    score of 0, which is the same for all users, and the difference moves to the right side. That
    has EM's fixed points and never raises the loss, at d instead of d^2 work a cell.

    Args:
        dim: The number of factors.
        penalty: The factors' prior precision, as a multiple of `precision`.
        precision: Of a cell that was seen.
        exposure: The start of every m_i, and the mode of its Beta prior.
        prior_strength: That prior's weight beside the data's 1. The paper's flat prior is 0.
        density_scale: Multiplies the Normal density. The authors' code has pi.
        scaled_scores: Whether to score m_i * p_u . q_i, the cell's expected value.
    """

    dim: int = setting(64, at_least=1)
    penalty: float = setting(None, above=0, search=Range(1.0, 30.0, log=True))
    precision: float = setting(1.0, above=0, search=Range(0.3, 10.0, log=True))
    exposure: float = setting(None, above=0, below=1, search=Range(0.02, 0.9, log=True))
    prior_strength: float = setting(1.0, at_least=0, search=Range(0.1, 10.0, log=True))
    density_scale: float = setting(1.0, above=0)
    scaled_scores: bool = setting(False, search=[False, True])
    epochs: int = setting(10, at_least=0)

    few_large_steps = True
    start_spread = 0.1

    def defaults(self) -> dict[str, Any]:
        odds = 4 * defaults.negative_weight(self.data.positives)  # Makes A about WMF's weight.
        return {"penalty": defaults.ridge(self.data.positives), "exposure": odds / (1 + odds)}

    def create_weights(self) -> None:
        self.p = Table(self.num_users, self.dim, name="users")
        self.q = self.random_table(self.num_items, self.dim, name="items")
        start = keras.initializers.Constant(self.exposure)
        self.m = Table(self.num_items, name="exposure", initializer=start)

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.p(), self.q() * self.m()[:, None] if self.scaled_scores else self.q()

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """One sweep: the users, then the items and their chances of exposure."""
        positives, m, ones = self.data.positives, self.m(), tf.ones(self.num_users)
        peak = self.density_scale * math.sqrt(self.precision / (2 * math.pi))
        bounds = tf.minimum(m * peak / (m * peak + 1 - m), 1 - _MARGIN)
        self.p.assign(self._update(positives, self.p(), self.q(), ones, bounds)[0])
        q, exposed, fit = self._update(positives.T, self.q(), self.p(), bounds, ones)

        prior = self.prior_strength * self.num_users
        squares = tf.reduce_sum(self.p() ** 2) + tf.reduce_sum(self.q() ** 2)
        loss = self.precision * self.penalty / 2 * squares - fit
        loss -= (self.num_users + prior * (1 - self.exposure)) * tf.reduce_sum(tf.math.log1p(-m))
        loss -= prior * self.exposure * tf.reduce_sum(tf.math.log(m))
        self.q.assign(q)
        m = (exposed + prior * self.exposure) / (self.num_users + prior)
        self.m.assign(tf.clip_by_value(m, _MARGIN, 1 - _MARGIN))
        return {"loss": loss}

    def _update(
        self,
        cells: ops.Cells,
        own: tf.Tensor,
        other: tf.Tensor,
        own_bounds: tf.Tensor,
        other_bounds: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """One side's next vectors. A cell's bound is the product of its row's and its column's.

        Also each row's sum of A, and the log likelihood less log(1 - m_i) for every cell.
        """
        sharpness, (count, dim) = self.precision / 2, own.shape
        blocks = math.ceil(count / max(1, _CELLS_PER_BLOCK // cells.shape[1]))

        def of_block(rows: tf.Tensor) -> tf.Tensor:
            mine = tf.gather(own, rows), tf.gather(own_bounds, rows)
            sums = _block(*mine, other, other_bounds, sharpness)
            return tf.ensure_shape(sums, [*rows.shape, dim + 2])

        # First as if every cell were missing; the observed ones are put right afterwards.
        parts = np.pad(np.arange(count), (0, -count % blocks)).reshape(blocks, -1)
        pull, exposed, fit = tf.split(each(of_block, ops.constant(parts))[:count], [dim, 1, 1], 1)

        rows, scores = ops.constant(cells.rows), ops.cell_scores(cells, own, other)
        bounds = tf.gather(own_bounds, rows) * tf.gather(other_bounds, ops.constant(cells.columns))
        slack, chances, as_missing = _missing_terms(scores, bounds, sharpness)
        as_observed = tf.math.log(bounds / (1 - bounds)) - sharpness * (1 - scores) ** 2
        exposed = exposed[:, 0] + scattered_sums(1 - chances, rows, count)
        fit = tf.reduce_sum(fit) + tf.reduce_sum(as_observed - as_missing)

        problems = ops.RowProblems(
            cells,
            other,
            gram=ops.gram(other, other_bounds),
            gram_scales=own_bounds,
            gram_weights=other_bounds,
            ridge=self.penalty,
            pull=pull - ops.sparse_dense(cells, slack, other),
        )
        return ops.solve_rows(problems).rows, exposed, fit


def _missing_terms(scores: tf.Tensor, bounds: tf.Tensor, sharpness: float) -> list[tf.Tensor]:
    """For missing cells: (bound - A) * score, A, and the log likelihood less log(1 - m_i)."""
    odds = bounds / (1 - bounds) * tf.exp(-sharpness * scores * scores)
    chances = odds / (1 + odds)
    return [(bounds - chances) * scores, chances, tf.math.log1p(odds)]


@tf.function(
    input_signature=[tf.TensorSpec([None] * rank) for rank in (2, 1, 2, 1, 0)],
    jit_compile=True,
    autograph=False,
)
def _block(
    own: tf.Tensor, own_bounds: Any, other: tf.Tensor, other_bounds: Any, sharpness: float
) -> tf.Tensor:
    """Those terms summed over each row of a block. XLA fuses their passes over it."""
    scores, bounds = tf.matmul(own, other, transpose_b=True), own_bounds[:, None] * other_bounds
    slack, chances, fit = _missing_terms(scores, bounds, sharpness)
    sums = (tf.reduce_sum(terms, axis=1, keepdims=True) for terms in (chances, fit))
    return tf.concat([slack @ other, *sums], axis=1)
