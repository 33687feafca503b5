"""The factor models' objectives, written densely and in float64, for the tests to compare with."""

import numpy as np
import tensorflow as tf

from tests.small import small_log

# The first user and item have no ratings, and the second user has one, and so likes nothing.
_LOG = small_log()
_KEPT = (_LOG.user_codes > 1) & (_LOG.item_codes > 0)
_KEPT[np.argmax((_LOG.user_codes == 1) & (_LOG.item_codes > 0))] = True
LOG = _LOG.take(_KEPT)

RATINGS = np.full(LOG.shape, np.nan)
RATINGS[LOG.user_codes, LOG.item_codes] = LOG.ratings
SEEN = np.isfinite(RATINGS).astype(float)
MEAN, SPREAD = np.nanmean(RATINGS), np.nanstd(RATINGS)


def variables(*tables):
    return [tf.Variable(np.asarray(table(), float)) for table in tables]


def squared_error(predictions):
    """`predictions` are on the ratings' scale; the error is in units of their spread."""
    return tf.reduce_sum(SEEN * (np.nan_to_num(RATINGS) - predictions) ** 2) / SPREAD**2


def biased_predictions(p, q, user_biases, item_biases):
    return MEAN + SPREAD * (user_biases[:, None] + item_biases + p @ tf.transpose(q))


def penalties(model, p, q, user_biases, item_biases):
    total = model.penalty * (tf.reduce_sum(p**2) + tf.reduce_sum(q**2))
    total += model.bias_penalty * tf.reduce_sum(user_biases**2)
    total += model.item_bias_penalty * tf.reduce_sum(item_biases**2)
    of_user = tf.reduce_sum(p**2, 1) + user_biases**2
    of_item = tf.reduce_sum(q**2, 1) + item_biases**2
    return total + model.rating_penalty * tf.reduce_sum(SEEN * (of_user[:, None] + of_item))


def value_and_gradients(objective, weights):
    with tf.GradientTape() as tape:
        value = objective(*weights)
    return float(value), [np.asarray(one) for one in tape.gradient(value, weights)]


def steepest(objective, weights):
    return max(np.abs(one).max() for one in value_and_gradients(objective, weights)[1])
