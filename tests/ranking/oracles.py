"""What the ranking baselines' oracle tests share."""

import numpy as np
import pytest
import tensorflow as tf

import enmf
from enmf import registry
from tests.small import DIM, small_log

LOG = small_log()
X = (LOG.to_sparse().toarray() > 0).astype(float)


def create(name, **settings):
    sized = {"dim": DIM} if "dim" in registry.model_class(name).declared else {}
    return enmf.create(name, **sized | settings)


def fitted(name, epochs=1, log=LOG, **settings):
    model = create(name, **settings)
    model.fit(log, epochs=epochs, verbose=0)
    return model


def scrambled(name, **settings):
    """A model with random weights of a size at which every term of its loss matters."""
    model, rng = fitted(name, 0, **settings), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.5, weight.shape))
    return model


def weights_of(model):
    return {weight.name: weight.numpy().astype(float) for weight in model.weights}


def all_scores(model):
    return np.asarray(model.score_rows(np.arange(model.num_users, dtype=np.int32)))


def as_tensor(leaf):
    return leaf if isinstance(leaf, str) else tf.convert_to_tensor(leaf)


def assert_same_objective(model, batch, objective):
    """`batch_loss` equals `objective(weights)`, and so does its slope along each weight."""
    with tf.GradientTape() as tape:
        loss = model.batch_loss(tf.nest.map_structure(as_tensor, batch))
    weights, rng, step = weights_of(model), np.random.default_rng(1), 1e-7
    assert float(loss) == pytest.approx(objective(weights), rel=1e-4)
    variables = model.trainable_weights
    for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
        name, direction = variable.name, rng.normal(size=variable.shape)
        up, down = (
            objective(weights | {name: weights[name] + s * direction}) for s in (step, -step)
        )
        slope = np.sum(tf.convert_to_tensor(gradient).numpy() * direction)
        assert slope == pytest.approx((up - down) / (2 * step), rel=2e-3, abs=1e-3), name
