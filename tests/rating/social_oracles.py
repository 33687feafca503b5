"""What the tests of the social and meta-path models share: dense data, and a comparison."""

import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.small import small_log

TRAIN, TEST = small_log().split_random(0.15)
RATINGS = TRAIN.to_sparse().toarray().astype(np.float32)
RATED = (RATINGS > 0).astype(np.float32)
MEAN, SPREAD = float(TRAIN.ratings.mean()), float(TRAIN.ratings.std())


def fitted(model, log=TRAIN):
    """The model with random weights, after one step."""
    model.compile(run_eagerly=True)
    model.fit(log, epochs=0, verbose=0)
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(0.3 * rng.standard_normal(weight.shape, np.float32))
    model.fit(log, epochs=1, verbose=0)
    return model


def squared_error(predicted):
    return tf.reduce_sum(RATED * ((predicted - RATINGS) / SPREAD) ** 2)


def penalty(model, vectors, counts, centre=0.0):
    lengths = tf.reduce_sum((vectors - centre) ** 2, axis=1)
    return tf.reduce_sum((model.penalty + model.rating_penalty * counts) * lengths)


def factorisation(model):
    """P, Q, their ratings (the papers' P Q', in standard deviations) and their penalties."""
    start = (MEAN / SPREAD / model.dim) ** 0.5
    p, q, centre = model.p() + start, model.q() + start, start * model.centred
    penalties = penalty(model, p, RATED.sum(1), centre) + penalty(model, q, RATED.sum(0), centre)
    return p, q, SPREAD * p @ tf.transpose(q), penalties


def distances(vectors):
    return tf.reduce_sum((vectors[:, None] - vectors[None]) ** 2, axis=2)


def check(model, literal):
    """`literal()` gives every pair's rating and the objective; the model must agree with both."""
    with tf.GradientTape(persistent=True) as tape:
        loss = model.batch_loss(model.load_batch(slice(None)))
        ratings, objective = literal()
    assert_allclose(loss, objective, rtol=1e-4)
    for weight in model.trainable_weights:
        got, expected = (tf.convert_to_tensor(tape.gradient(y, weight)) for y in (loss, objective))
        assert np.any(expected), weight.path
        assert_allclose(got, expected, atol=2e-4 * np.abs(expected).max(), err_msg=weight.path)
    users = np.arange(model.num_users, dtype=np.int32)
    assert_allclose(model.score_rows(users), ratings, atol=1e-3)
