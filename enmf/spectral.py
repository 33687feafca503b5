"""The leading singular vectors of a log, by power iteration."""

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.support.arrays import Floats

_PROBES, _PROBE_ITERATIONS = 16, 4


def power_iteration(
    cells: ops.Cells, user_scales: Floats, item_scales: Floats, start: tf.Tensor, iterations: int
) -> tf.Tensor:
    """Orthonormal columns near the leading right singular vectors of the scaled 0/1 matrix."""
    q, squares, item_scales = start, user_scales[:, None] ** 2, item_scales[:, None]
    for _ in range(iterations):
        p = squares * ops.sparse_dense(cells, 1.0, item_scales * q)
        q = _whitened(item_scales * ops.sparse_dense(cells.T, 1.0, p))
    return q


def signal_to_noise(cells: ops.Cells) -> float:
    """How far the log's structure, beyond popularity, stands above that of a random log.

    It is the mean of the 2nd to 16th squared singular values of the degree-normalised matrix, over
    the largest that noise would give: about 1.5 for a thin log, and 10 for MovieLens 1M.
    """
    counts = cells.counts, cells.T.counts
    users, items = map(np.count_nonzero, counts)
    user_scales, item_scales = (
        ((n + len(cells) / np.count_nonzero(n)) ** -0.5).astype(np.float32) for n in counts
    )
    start = np.random.default_rng(0).standard_normal((cells.shape[1], _PROBES), np.float32)
    q = power_iteration(cells, user_scales, item_scales, start, _PROBE_ITERATIONS)
    p = user_scales[:, None] * ops.sparse_dense(cells, 1.0, item_scales[:, None] * q)
    squares = np.linalg.eigvalsh(ops.gram(p))

    item_squares = np.repeat(item_scales[:, None] ** 2, _PROBES, axis=1)
    total = user_scales**2 @ np.asarray(ops.sparse_dense(cells, 1.0, item_squares))[:, 0]
    noise = total * (users**-0.5 + items**-0.5) ** 2  # The edge of the Marchenko-Pastur law.
    return float(squares[:-1].mean() / noise)


def _whitened(table: tf.Tensor) -> tf.Tensor:
    """The nearest table with orthonormal columns.

    Unlike QR or SVD, it keeps the strong directions spread over all factors, as dropout wants.
    """
    squares, axes = tf.linalg.eigh(ops.gram(table))
    scales = tf.math.rsqrt(tf.maximum(squares, 1e-6 * squares[-1]))
    return table @ tf.matmul(axes * scales, axes, transpose_b=True)
