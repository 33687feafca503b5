"""Layers of 2 x 2 kernels with stride 2 and ReLU, on the outer product of two vectors."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels import outer_convolution as kernels
from enmf.kernels import threads
from enmf.kernels.dense import strip_of
from enmf.kernels.simd import Width
from enmf.ops.dispatch import call_kernel, use_kernels
from enmf.ops.private_names import custom_gradient
from enmf.support.arrays import Floats, Ints


def outer_convolution(
    p: tf.Tensor, q: tf.Tensor, filters: Sequence[tf.Tensor], biases: Sequence[tf.Tensor]
) -> tf.Tensor:
    """The one pixel that is left of each `outer(p[j], q[j])`, which is padded to a power of two.

    With the pixels in Z order, the patches of every layer are runs of four, so that a convolution
    is a reshape and a dense product.
    """
    depth, channels = len(filters), biases[0].shape[0]
    p, q = (tf.pad(side, [[0, 0], [0, 2**depth - side.shape[1]]]) for side in (p, q))
    matrices = [tf.reshape(one, [-1, channels]) for one in filters]
    if not use_kernels(p, matrices[0]):
        rows, columns = _z_order(depth)
        image = tf.transpose(tf.gather(tf.transpose(p), rows) * tf.gather(tf.transpose(q), columns))
        for matrix, bias in zip(matrices, biases, strict=True):
            patches = tf.reshape(image, [-1, matrix.shape[0]])
            image = tf.nn.relu(tf.nn.bias_add(patches @ matrix, bias))
        return image

    @custom_gradient
    def by_kernel(*inputs: tf.Tensor) -> Any:
        [features] = call_kernel(_features, inputs, [[p.shape[0], channels]])
        shapes = [one.shape for one in inputs]
        return features, lambda up: call_kernel(_gradients, [up, *inputs], shapes)

    return by_kernel(p, q, tf.concat(matrices, 0), tf.stack(biases))


@functools.cache
def _z_order(depth: int) -> tuple[Ints, Ints]:
    """Each pixel's row and column: the odd and the even bits of its number."""
    pixels, bits = np.arange(4**depth)[:, None], np.arange(depth)
    rows, columns = (((pixels >> 2 * bits + odd & 1) << bits).sum(axis=1) for odd in (1, 0))
    return rows, columns


def _arguments(inputs: Sequence[Floats]) -> tuple[Any, ...]:
    network = kernels.Network(*map(threads.readonly, inputs))
    if network.p.shape != network.q.shape:
        raise IndexError("each row of p needs one of q")
    depth, channels = network.biases.shape
    rows, columns = _z_order(depth)
    starts = np.cumsum([0, *4 ** np.arange(depth)[::-1]])
    layout = (threads.readonly(one, np.int32) for one in (rows[::4], columns[::4], starts))
    bounds = threads.even_ranges(len(network.p), len(rows) * channels**2 / 3)
    return bounds, Width(channels), strip_of(channels), network, kernels.Layout(*layout)


def _features(*inputs: Floats) -> list[Floats]:
    out = threads.aligned_table(len(inputs[0]), inputs[-1].shape[1])
    threads.run(kernels.features, *_arguments(inputs), out)
    return [out]


def _gradients(up: Floats, *inputs: Floats) -> list[Floats]:
    bounds, *arguments = _arguments(inputs)
    by_p, by_q = map(np.zeros_like, inputs[:2])

    def share(first: int, last: int) -> tuple[Floats, Floats]:
        into = kernels.Network(by_p, by_q, *map(np.zeros_like, inputs[2:]))
        kernels.add_gradients(*arguments, threads.readonly(up), into, first, last)
        return into.matrices, into.biases

    return [by_p, by_q, *map(np.add.reduce, zip(*threads.run(share, bounds), strict=True))]
