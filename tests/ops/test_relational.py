"""A relational layer in each form, against a product for every edge."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from enmf.kernels.dense import CHUNK
from enmf.kernels.relational import Blocks, Edges
from enmf.ops.relational import relational_sums_in_blocks
from tests.forms import every_form
from tests.ops.test_primitives import three_threads  # noqa: F401

KINDS, PADDING = 3, 5


@every_form
@pytest.mark.parametrize(("dim", "outputs"), [(6, 6), (32, 32), (4, 6)])
def test_sums_and_gradients(form, dim, outputs):
    rng = np.random.default_rng(dim)
    sizes, counts = np.array([3, 1, CHUNK + 7, 2, 9]), np.array([5, 0, 301, 2, 42])
    blocks = Blocks(*(np.cumsum([0, *one], dtype=np.int32) for one in (sizes, counts)))
    tops, heights = np.repeat(blocks.nodes[:-1], counts), np.repeat(sizes, counts)
    ends = [tops + rng.integers(heights) for _ in range(2)]
    edges = Edges(*ends, rng.integers(KINDS, size=len(tops)))
    padded = Edges(*(tf.constant([*one, *[-1] * PADDING], tf.int32) for one in edges))
    weights = rng.random(len(tops) + PADDING, np.float32)
    count = sizes.sum() + PADDING
    shapes = (count, dim), (KINDS, dim, outputs), (count, outputs)
    *inputs, up = (tf.constant(rng.normal(size=shape), tf.float32) for shape in shapes)

    def in_blocks(nodes, matrices):
        return relational_sums_in_blocks(padded, blocks, weights, nodes, matrices)

    def by_edge(nodes, matrices):
        sent = tf.gather(nodes, edges.senders) * weights[:-PADDING, None]
        messages = tf.einsum("ei,eio->eo", sent, tf.gather(matrices, edges.kinds))
        return tf.math.unsorted_segment_sum(messages, edges.receivers, count)

    def outcome(function):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            sums = function(*inputs)
        return [sums, *map(tf.convert_to_tensor, tape.gradient(sums, inputs, up))]

    for ours, expected in zip(form(lambda: outcome(in_blocks))(), outcome(by_edge), strict=True):
        assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
