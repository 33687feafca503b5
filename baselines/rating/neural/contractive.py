"""A contractive auto-encoder with tied weights (Rifai and others, 2011)."""

import numpy as np
import tensorflow as tf
from scipy import optimize
from threadpoolctl import threadpool_limits

from enmf.support.arrays import Floats

_ITERATIONS = 100


def contractive_codes(
    features: Floats, dim: int, contraction: float, rng: np.random.Generator
) -> Floats:
    """Each row's code f = sigmoid(x W + b), from weights that L-BFGS fits to `contractive_loss`."""
    rows, width = tf.constant(features), features.shape[1]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        loss, gradient = _with_gradient(flat.astype(np.float32), rows, np.float32(contraction))
        return float(loss), np.asarray(gradient, float)

    start = np.append(rng.normal(0, 0.1, width * dim), np.zeros(dim + width))
    options = {"maxiter": _ITERATIONS}
    with threadpool_limits(1, "blas"):  # Its idle threads would take TensorFlow's cores.
        best = optimize.minimize(
            loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options
        )
    w, b, _ = _unpacked(tf.constant(best.x, tf.float32), width)
    return tf.sigmoid(rows @ w + b).numpy()


def contractive_loss(flat: tf.Tensor, rows: tf.Tensor, contraction: tf.Tensor) -> tf.Tensor:
    """The mean of |x - sigmoid(f W' + c)|^2 + contraction * |df/dx|^2, for `flat` = [W, b, c]."""
    w, b, c = _unpacked(flat, tf.shape(rows)[1])
    codes = tf.sigmoid(rows @ w + b)
    errors = rows - tf.sigmoid(tf.matmul(codes, w, transpose_b=True) + c)
    slopes = tf.reduce_sum(tf.square(codes * (1 - codes)), 0) * tf.reduce_sum(w * w, 0)
    total = tf.reduce_sum(errors * errors) + contraction * tf.reduce_sum(slopes)
    return total / tf.cast(tf.shape(rows)[0], tf.float32)


@tf.function(
    input_signature=[tf.TensorSpec([None]), tf.TensorSpec([None, None]), tf.TensorSpec([])],
    autograph=False,
)
def _with_gradient(flat: tf.Tensor, rows: tf.Tensor, contraction: tf.Tensor) -> list[tf.Tensor]:
    loss = contractive_loss(flat, rows, contraction)
    return [loss, *tf.gradients(loss, flat)]


def _unpacked(flat: tf.Tensor, width: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    encoder = tf.reshape(flat[:-width], [width + 1, -1])
    return encoder[:-1], encoder[-1], flat[-width:]
