"""Helpers for holding a rating network to a literal NumPy version of its formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from enmf.interactions import generate

LOG = generate(14, 11, 70, 0, groups=2, relations=True)
LOG = replace(LOG, ratings=np.random.default_rng(0).integers(1, 6, len(LOG)).astype(np.float32))
OBSERVED = LOG.to_sparse().toarray() > 0
STARS = LOG.to_sparse().toarray().astype(float)
MEAN, SPREAD = STARS[OBSERVED].mean(), STARS[OBSERVED].std()
STANDARD = OBSERVED * (STARS - MEAN) / SPREAD
USERS, ITEMS = OBSERVED.nonzero()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def scrambled(model, size=0.4):
    """The model on `LOG`, with random weights, so that no term of a formula is 0."""
    model.fit(LOG, epochs=0, verbose=0)
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, size, one.shape) for one in model.get_weights()])
    return model


def first_batch(model):
    return next(iter(model.batches().source))


def reader(model, moves=()):
    """A function from a table or a variable to its values, after the given moves."""
    values = {id(one): one.numpy().astype(float) for one in model.weights}
    for variable, move in moves:
        values[id(variable)] += move
    return lambda part: values[id(getattr(part, "values", part))]


def check_loss_and_gradients(model, batch, literal_loss):
    """Compare the loss, and its slope along a random direction in each weight."""
    with tf.GradientTape() as tape:
        loss = model.batch_loss(tf.nest.map_structure(tf.convert_to_tensor, batch))
    assert float(loss) == pytest.approx(literal_loss(reader(model)), rel=1e-4)
    rng, weights = np.random.default_rng(1), model.trainable_weights
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        direction = rng.standard_normal(weight.shape)
        up, down = (literal_loss(reader(model, [(weight, h * direction)])) for h in (1e-6, -1e-6))
        slope = np.sum(tf.convert_to_tensor(gradient).numpy() * direction)
        assert slope == pytest.approx((up - down) / 2e-6, rel=5e-3, abs=2e-3), weight.path


def check_scores(model, literal_score):
    """Compare every pair's unclipped score with `literal_score(user, item)`."""
    users, items = np.indices(LOG.shape, np.int32).reshape(2, -1)
    expected = [literal_score(user, item) for user, item in zip(users, items, strict=True)]
    assert_allclose(model.score_pairs(users, items), expected, rtol=1e-3, atol=1e-3)
    pairs = pd.DataFrame({"user": LOG.users.ids[USERS], "item": LOG.items.ids[ITEMS]})
    clipped = np.clip(np.reshape(expected, LOG.shape)[USERS, ITEMS], 1, 5)
    assert_allclose(model.predict(pairs), clipped, rtol=1e-3, atol=1e-3)
