"""Where a factorisation of ratings starts, and how strongly it is penalised by default."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.kernels.sorting import gather
from enmf.ops.low_rank import power_iteration
from enmf.ranking.rating_scale import RatingScale, row_sums
from enmf.support.arrays import Floats

RATING_PENALTY = 0.03
"""The default penalty per rating, beside which `suited_penalty` holds."""

_POWER_STEPS = 5
_SMOOTHING = 20  # Added to each count of ratings, so that the rarest rows do not lead.

_TRIED_SIZES = range(500, 300_000)
_TRIED_PENALTIES = 20.0, 14.0, 10.0, 7.0, 5.0, 3.0, 1.5
_TRIAL_DIM, _TRIAL_SWEEPS = 12, 3


def padded(table: tf.Tensor) -> tf.Tensor:
    """The table with zero columns up to a multiple of 4: kernels are compiled for each width."""
    return tf.pad(table, [[0, 0], [0, -table.shape[1] % 4]])


class Residuals(NamedTuple):
    """Rough biases, and what they leave of the standardised ratings."""

    cells: ops.Cells
    user_biases: Floats
    item_biases: Floats
    by_user: Floats
    by_item: Floats

    @classmethod
    def of(cls, scale: RatingScale) -> Residuals:
        cells, (user_ridge, item_ridge) = scale.cells, scale.shrinkage
        items = row_sums(cells.T, scale.standardised_by_item) / (cells.T.counts + item_ridge)
        left = scale.standardised - gather(items.astype(np.float32), cells.columns)
        users = (row_sums(cells, left) / (cells.counts + user_ridge)).astype(np.float32)
        left -= np.repeat(users, cells.counts)
        return cls(cells, users, items.astype(np.float32), left, cells.transpose_values(left))

    def item_vectors(self, dim: int, rng: np.random.Generator, size: float = 0.2) -> Floats:
        """The leading singular vectors, by power iteration. They save about eight sweeps."""
        width = max(dim + -dim % 4, _TRIAL_DIM)  # Spare columns speed up the leading ones.
        noise = rng.standard_normal((self.cells.shape[1], width), np.float32)
        users, items = (
            (side.counts + _SMOOTHING).astype(np.float32) ** -0.25
            for side in (self.cells, self.cells.T)
        )
        start, values = noise / items[:, None], (self.by_user, self.by_item)
        axes = power_iteration(
            self.cells, (users, items), start, _POWER_STEPS, values=values, ordered=True
        )
        leading = items[:, None] * axes.numpy()[:, :dim]
        # Without the noise, a factor that the data leave at 0 could never move.
        return size * (leading / (leading.std() or 1) + 0.02 * noise[:, :dim])


def suited_penalty(scale: RatingScale, seed: int) -> float:
    """The global penalty on the vectors that suits the ratings.

    On a small log it matters most and costs least to find, so some values are tried on a tenth of
    the training ratings. Otherwise it falls as users and items have more ratings each.
    """
    cells = scale.cells
    if len(cells) not in _TRIED_SIZES:
        rows = np.count_nonzero(cells.counts) + np.count_nonzero(cells.T.counts)
        return round(max(4.0, 13 - 0.09 * len(cells) / int(rows)), 1)

    rng = np.random.default_rng(seed)
    kept = rng.random(len(cells)) >= 0.1
    part = RatingScale(cells.where(kept), scale.ratings[kept])
    known = Residuals.of(part)
    users, items = cells.rows[~kept], cells.columns[~kept]
    held = part.standardise(scale.ratings[~kept])
    held -= known.user_biases[users] + known.item_biases[items]
    start = known.item_vectors(_TRIAL_DIM, rng)

    def error(penalty: float) -> float:
        q = tf.convert_to_tensor(start)
        for _ in range(_TRIAL_SWEEPS):
            p = _solved(known.cells, known.by_user, q, penalty)
            q = _solved(known.cells.T, known.by_item, p, penalty)
        return float(np.sum((held - np.sum(p.numpy()[users] * q.numpy()[items], 1)) ** 2))

    return min(_TRIED_PENALTIES, key=error)


def _solved(cells: ops.Cells, targets: Floats, other: tf.Tensor, penalty: float) -> tf.Tensor:
    ridge = penalty + RATING_PENALTY * cells.counts
    return ops.solve_rows(ops.RowProblems(cells, other, targets=targets, ridge=ridge)).rows
