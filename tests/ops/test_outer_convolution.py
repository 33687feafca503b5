"""ConvNCF's layers in each form, against TensorFlow's own convolution."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from enmf.kernels.dense import STRIP
from enmf.ops.outer_convolution import outer_convolution
from tests.forms import every_form
from tests.ops.test_primitives import three_threads  # noqa: F401


def by_conv2d(p, q, filters, biases):
    spare = 2 ** len(filters) - p.shape[1]
    image = tf.pad(p[:, :, None] * q[:, None, :], [[0, 0], [0, spare], [0, spare]])[..., None]
    for one, bias in zip(filters, biases, strict=True):
        image = tf.nn.relu(tf.nn.conv2d(image, one, 2, "VALID") + bias)
    return image[:, 0, 0]


@every_form
@pytest.mark.parametrize(
    ("dim", "depth", "channels"), [(1, 1, 5), (4, 2, 5), (7, 3, 5), (16, 4, 5), (4, 2, 2 * STRIP)]
)
def test_features_and_gradients(form, dim, depth, channels):
    rng, pairs = np.random.default_rng(dim), 7

    def normal(*shape):
        return tf.constant(rng.normal(0.1, 0.5, shape), tf.float32)

    filters = [normal(2, 2, channels if layer else 1, channels) for layer in range(depth)]
    inputs = normal(pairs, dim), normal(pairs, dim), filters, [normal(channels) for _ in filters]
    up = normal(pairs, channels)

    def outcome(function):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            features = function(*inputs)
        return tf.nest.flatten([features, tape.gradient(features, inputs, up)])

    found = form(lambda: outcome(outer_convolution))()
    for ours, expected in zip(found, outcome(by_conv2d), strict=True):
        assert np.any(expected)
        assert_allclose(ours, expected, rtol=1e-4, atol=1e-4 * np.abs(expected).max())
