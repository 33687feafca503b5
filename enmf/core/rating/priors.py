"""The prior of one side's rows in a Bayesian factorisation, which is itself drawn at each sweep.

With x_r a row (its vector and bias) and z_r its features:

    x_r ~ Normal(W' z_r, inverse(Lambda))       Lambda ~ Wishart(I, width)
    W[f] ~ Normal(0, inverse(ridge[f] * Lambda))       ridge[f] ~ Gamma(1/2, rate 0.01)

Rows without ratings say nothing about the prior, so they take no part in drawing it.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.support.arrays import Floats, Mask

_RIDGE_RATE = 0.01


class PriorNoise(NamedTuple):
    """The random numbers behind one draw. Their laws depend on sizes alone."""

    bartlett: Floats  # A lower triangle A, such that A A' ~ Wishart(I, rows + width).
    normals: Floats  # One for each entry of W.
    gammas: Floats  # One for each feature, with rate 1.


class Prior(NamedTuple):
    means: tf.Tensor  # W' z_r for each row.
    precision: tf.Tensor  # Lambda.


class Features:
    """z_r for each row of one side, of which the `trained` ones have ratings.

    The chain's ridges are kept in the leading places of `ridges`.
    """

    def __init__(self, values: Floats, trained: Mask, ridges: Table) -> None:
        self.count, self._rows = values.shape[1], int(np.count_nonzero(trained))
        self._values = ops.constant(values.astype(np.float32))
        self._trained = ops.constant(trained[:, None].astype(np.float32))
        self._gram = ops.constant(values[trained].T.astype(float) @ values[trained])
        self._ridges = ridges

    def noise(self, width: int, rng: np.random.Generator) -> PriorNoise:
        diagonal = np.sqrt(rng.chisquare(self._rows + width - np.arange(width)))
        bartlett = np.tril(rng.standard_normal((width, width)), -1) + np.diag(diagonal)
        normals = rng.standard_normal((self.count, width))
        return PriorNoise(bartlett, normals, rng.standard_gamma((1 + width) / 2, [self.count]))

    def draw_prior(self, rows: tf.Tensor, noise: PriorNoise) -> Prior:
        """Lambda and W given the rows and the ridges, and then the ridges given those."""
        width, rows = rows.shape[1], self._trained * rows
        ridges, spare = tf.split(self._ridges(), [self.count, -1])
        lower = tf.linalg.cholesky(self._gram + tf.linalg.diag(_double(ridges)))
        half = tf.linalg.triangular_solve(lower, _double(tf.matmul(self._values, rows, True)))
        scatter = _double(tf.matmul(rows, rows, True)) - tf.matmul(half, half, True)
        scatter_root = tf.linalg.cholesky(tf.eye(width, dtype=tf.float64) + scatter)
        root = tf.linalg.triangular_solve(scatter_root, noise.bartlett, adjoint=True)
        # Lambda is root root', so each row of normals inverse(root) has the covariance it needs.
        jitter = tf.linalg.triangular_solve(
            noise.bartlett, tf.transpose(noise.normals), adjoint=True
        )
        jitter = tf.transpose(scatter_root @ jitter)
        weights = tf.linalg.triangular_solve(lower, half + jitter, adjoint=True)
        ridges = noise.gammas / (_RIDGE_RATE + tf.reduce_sum((weights @ root) ** 2, 1) / 2)
        self._ridges.assign(tf.concat([_single(ridges), spare], 0))
        precision = tf.matmul(root, root, transpose_b=True)
        return Prior(self._values @ _single(weights), _single(precision))


def _double(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float64)


def _single(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float32)
