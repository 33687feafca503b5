"""ENMF's loss and its weights, for any pair of towers."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.support.arrays import Floats, Ints


def gram_loss(
    user_vectors: tf.Tensor,
    item_vectors: tf.Tensor,
    users: tf.Tensor,
    items: tf.Tensor,
    *,
    negative_weight: Any,
    positive_weight: Any = 1.0,
    h: tf.Tensor | None = None,
) -> tf.Tensor:
    """The weighted squared error over *every* user-item pair, without visiting the missing ones.

    This is Eq. 14 when `user_vectors` is a batch and `item_vectors` the whole catalogue, and Eq. 16
    the other way round. It includes the constant that the paper drops, so it equals Eq. 9.

    Args:
        user_vectors: A (B, d) tensor.
        item_vectors: An (N, d) tensor.
        users: For each positive pair, its row of `user_vectors`. Pairs must be distinct.
        items: For each positive pair, its row of `item_vectors`. A pair with -1 is padding.
        negative_weight: c-, the weight of a missing pair: a number, or one for each item.
        positive_weight: c+: a number, or one for each pair.
        h: The prediction layer of Eq. 8, of shape (d,). Without it a score is a dot product.

    >>> ones = tf.ones([2, 1])  # Four scores of 1, of which three should be 0.
    >>> float(gram_loss(ones, ones, users=[0], items=[1], negative_weight=0.5))
    1.5
    """
    if h is not None:
        user_vectors = user_vectors * h
    weights = positive_weight, 1.0, negative_weight
    return ops.weighted_error(user_vectors, item_vectors, users, items, *weights)


def negative_weights(popularity: Ints, mean: float, exponent: float) -> Floats:
    """Eq. 6: c- for each item, in proportion to its count to the power `exponent`.

    The weights have the given mean, so that an exponent of 0 is the uniform weight of Eq. 4. An
    item that nobody chose counts as chosen once, or nothing would hold its scores down.
    """
    shares = np.maximum(popularity, 1) ** float(exponent)
    return (mean * shares / shares.mean()).astype(np.float32)
