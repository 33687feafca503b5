"""ENMF's loss, in the paper's symbols, for any pair of towers.

A user u has the vector p_u and an item v the vector q_v. Their score is R_uv = h . (p_u * q_v)
(Eq. 8), which should be 1 for a positive pair, at the weight c+, and 0 for every other pair, at the
weight c-. Summed pair by pair, as in Eq. 9, that takes users x items x d operations.
"""

from typing import Any

import tensorflow as tf

from enmf import ops
from enmf.errors import InputError
from enmf.ops.dispatch import floats, pick, use_kernels
from enmf.ops.edges import edge_scores


def gram_loss(
    user_vectors: tf.Tensor,
    item_vectors: tf.Tensor,
    users: tf.Tensor,
    items: tf.Tensor,
    *,
    negative_weight: Any,
    positive_weight: Any = 1.0,
    h: tf.Tensor | None = None,
    batch: str = "user",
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
        batch: "item" if the items are the batch. Padding is then a -1 among `users`.

    >>> ones = tf.ones([2, 1])  # Four scores of 1, of which three should be 0.
    >>> float(gram_loss(ones, ones, users=[0], items=[1], negative_weight=0.5))
    1.5
    """
    p, q = tf.convert_to_tensor(user_vectors), tf.convert_to_tensor(item_vectors)
    c_plus, c_minus = positive_weight, negative_weight
    if batch not in ("user", "item"):
        raise InputError(f"batch must be 'user' or 'item', not {batch!r}")
    if not use_kernels(p, q):
        weights = (tf.cast(tf.stop_gradient(floats(c)), p.dtype) for c in (c_plus, c_minus))
        u, v = (tf.cast(codes, tf.int32) for codes in (users, items))
        return whole_data_loss(
            p, q, tf.ones(tf.shape(q)[1:], q.dtype) if h is None else h, u, v, *weights
        )
    # On a CPU, one kernel gives that same sum and its gradients in a single pass.
    if batch == "user":
        return ops.weighted_error(p if h is None else p * h, q, users, items, c_plus, 1.0, c_minus)
    return ops.weighted_error(q if h is None else q * h, p, items, users, c_plus, c_minus, 1.0)


def whole_data_loss(
    p: tf.Tensor,
    q: tf.Tensor,
    h: tf.Tensor,
    u: tf.Tensor,
    v: tf.Tensor,
    c_plus: tf.Tensor,
    c_minus: tf.Tensor,
) -> tf.Tensor:
    """Eq. 14, where p holds the batch B of users, and Eq. 16, where q holds the batch B of items:

      sum over the positive (u, v) of  (c+ - c-_v) R_uv^2 - 2 c+ R_uv  +  c+
    + sum over i, j of  (h_i h_j) (sum_u p_ui p_uj) (sum_v c-_v q_vi q_vj)
    """
    is_pair, u, v = tf.minimum(u, v) >= 0, tf.maximum(u, 0), tf.maximum(v, 0)
    r = edge_scores(u, v, h * p, q)  # Eq. 8: (h * p_u) . q_v
    positive_data = (c_plus - pick(c_minus, v)) * r**2 - 2 * c_plus * r + c_plus
    all_data = tf.tensordot(h, h, 0) * ops.gram(p) * ops.gram(q, c_minus)  # Eq. 13
    return tf.reduce_sum(tf.where(is_pair, positive_data, 0)) + tf.reduce_sum(all_data)
