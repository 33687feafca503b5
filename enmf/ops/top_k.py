"""The TensorFlow form of top-k; the CPU's is in `enmf.kernels.search`."""

import numpy as np
import tensorflow as tf

from enmf.kernels.search import TopK, tie_order
from enmf.ops.dispatch import constant


def top_k(scores: tf.Tensor, excluded: tf.Tensor, k: int | tf.Tensor) -> TopK:
    """The best of each row of scores, but for those in a Boolean mask that broadcasts to them."""
    order = constant(tie_order(scores.shape[1]))
    masked = tf.where(excluded, tf.constant(-np.inf, scores.dtype), scores)
    best, places = tf.math.top_k(tf.gather(masked, order, axis=1), k)
    return TopK(tf.where(best > -np.inf, tf.gather(order, places), -1), best)
