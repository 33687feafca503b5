"""Messages along a graph's edges, through one matrix for each kind of edge."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels import threads
from enmf.kernels.dense import strip_of
from enmf.kernels.relational import Blocks, Edges, convolve
from enmf.kernels.simd import Width
from enmf.ops.dispatch import call_kernel, floats, use_kernels
from enmf.ops.edges import edge_sums
from enmf.ops.private_names import custom_gradient
from enmf.support.arrays import Floats, Ints


def relational_sums(
    edges: Edges, weights: Any, nodes: tf.Tensor, matrices: tf.Tensor, count: Any
) -> tf.Tensor:
    """`count` rows, each the sum of `weight * nodes[sender] @ matrices[kind]` over its edges.

    One weight stands for all, and the weights have no gradient.
    """
    kinds, inputs, outputs = matrices.shape
    # Adding up first saves a product for each edge.
    slots = edges.receivers * kinds + edges.kinds
    sums = edge_sums(slots, edges.senders, weights, nodes, count * kinds)
    return tf.reshape(sums, [-1, kinds * inputs]) @ tf.reshape(matrices, [-1, outputs])


def relational_sums_in_blocks(
    edges: Edges, blocks: Blocks, weights: Any, nodes: tf.Tensor, matrices: tf.Tensor
) -> tf.Tensor:
    """The same for every node of many small graphs, which no edge joins."""
    kinds, dim, outputs = matrices.shape
    if dim != outputs or not use_kernels(nodes):
        return relational_sums(edges, weights, nodes, matrices, tf.shape(nodes)[0])
    weights, reverse = floats(weights), Edges(edges.senders, edges.receivers, edges.kinds)

    @custom_gradient
    def product(nodes: tf.Tensor, matrices: tf.Tensor) -> Any:
        def gradients(up: tf.Tensor) -> Any:
            # The same layer on the reversed edges, whose sums also give the matrices' gradient.
            turned = tf.transpose(matrices, [0, 2, 1])
            inputs = [*reverse, *blocks, weights, tf.convert_to_tensor(up), turned, nodes]
            by_nodes, total = call_kernel(_convolved, inputs, shapes)
            return by_nodes, tf.transpose(tf.reshape(total, [dim, kinds, dim]), [1, 0, 2])

        shapes = [nodes.shape, [dim, kinds * dim]]
        inputs = [*edges, *blocks, weights, nodes, matrices, tf.zeros([0, dim])]
        return call_kernel(_convolved, inputs, shapes)[0], gradients

    return product(nodes, matrices)


def _convolved(
    receivers: Ints, senders: Ints, kinds: Ints, tops: Ints, starts: Ints, *tables: Floats
) -> list[Floats]:
    edges = Edges(*(threads.readonly(one, np.int32) for one in (receivers, senders, kinds)))
    blocks = Blocks(*(threads.readonly(one, np.int32) for one in (tops, starts)))
    weights, nodes, matrices, crossed = map(threads.readonly, tables)
    if tops[-1] > len(nodes) or starts[-1] > min(map(len, edges)):
        raise IndexError("the blocks reach past the nodes or the edges")
    count, dim = nodes.shape
    stacked, out = matrices.reshape(-1, dim), threads.aligned_table(count, dim)
    out[tops[-1] :] = 0

    def share(first: int, last: int) -> Floats:
        total = threads.aligned_table(dim, len(stacked))
        total[:] = 0
        scratch = threads.aligned_table(np.diff(tops).max(initial=0), len(stacked))
        inputs = edges, blocks, weights, nodes, stacked, out, crossed, total, scratch
        convolve(Width(dim), strip_of(dim), *inputs, first, last)
        return total

    bounds = threads.balanced_ranges(blocks.nodes, stacked.size, 0)
    return [out, np.add.reduce(threads.run(share, bounds))]
