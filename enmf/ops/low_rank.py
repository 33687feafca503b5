"""Shortening a product of two tall tables."""

import tensorflow as tf


def truncate(
    left: tf.Tensor, right: tf.Tensor, rank: int, left_weights: tf.Tensor, right_weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The tables of `rank` columns whose product is nearest to `left @ right.T`.

    The error of cell (r, v) weighs `left_weights[r] * right_weights[v]`. Under those weights the
    columns of the second table are orthonormal, or 0. The product itself is never formed.
    """
    left_gram, right_gram = (
        tf.cast(tf.matmul(weights[:, None] * table, table, transpose_a=True), tf.float64)
        for table, weights in ((left, left_weights), (right, right_weights))
    )
    slack = 1e-5 * tf.linalg.diag_part(right_gram) + 1e-12  # Columns may be 0, or dependent.
    root = tf.linalg.cholesky(right_gram + tf.linalg.diag(slack))
    axes = tf.linalg.eigh(tf.matmul(root, left_gram @ root, transpose_a=True))[1][
        :, : -rank - 1 : -1
    ]
    maps = root @ axes, tf.linalg.triangular_solve(root, axes, adjoint=True)
    return left @ tf.cast(maps[0], left.dtype), right @ tf.cast(maps[1], right.dtype)
