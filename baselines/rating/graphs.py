"""Graphs over users or over items: nearest neighbours, Laplacians, and their use in a step."""

from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf
from scipy import sparse
from scipy.sparse import csgraph

from enmf import ops
from enmf.kernels import neighbours, threads
from enmf.support.arrays import Floats, Ints

_SIMILARITIES_PER_BLOCK = 1 << 20


class Graph:
    """A fixed sparse matrix inside a training step: `graph @ table`, with gradients."""

    def __init__(self, matrix: sparse.sparray) -> None:
        self.matrix = sparse.csr_array(matrix, dtype=np.float32).sorted_indices()
        self.cells, self.values = ops.Cells.of(self.matrix), self.matrix.data

    def __matmul__(self, table: tf.Tensor) -> tf.Tensor:
        return ops.sparse_dense(self.cells, self.values, table)

    def quadratic_form(self, table: tf.Tensor) -> tf.Tensor:
        """tr(X' M X) for a symmetric M. A Laplacian gives the sum over edges of w |x_i - x_j|^2."""
        image = tf.stop_gradient(self @ tf.stop_gradient(table))
        # The gradient is twice the image, which saves a second sparse product.
        return tf.reduce_sum(image * (2 * table - tf.stop_gradient(table)))


def blocks(rows: Ints, width: int) -> Iterator[Ints]:
    """`rows` in parts whose similarities to `width` others stay in the processor's cache."""
    size = max(1, _SIMILARITIES_PER_BLOCK // width)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def most_similar(block: Floats, rows: Ints, k: int) -> Ints:
    """For each of `rows`, the `k` others with the largest positive similarity, padded with -1.

    Ties fall in a fixed order that differs from row to row, so that no node becomes a hub.
    """
    best = np.empty((len(rows), k), np.int32)
    inputs = threads.readonly(block), threads.readonly(rows, np.int32)
    threads.run(
        neighbours.largest, threads.even_ranges(len(rows), 8 * block.shape[1]), *inputs, best
    )
    return best


def nearest(similarities: Callable[[Ints], Floats], count: int, k: int) -> sparse.csr_array:
    """Each node's similarities to its `k` nearest. `similarities(rows)` gives a dense block."""
    columns, values = [], []
    for rows in blocks(np.arange(count), count):
        block = similarities(rows)
        columns.append(most_similar(block, rows, k))
        values.append(np.take_along_axis(block, columns[-1], 1))
    return from_lists(np.vstack(columns), np.vstack(values))


def from_lists(columns: Ints, values: Floats) -> sparse.csr_array:
    """The square matrix of each node's list of neighbours, in which -1 is no neighbour."""
    real, count = columns >= 0, len(columns)
    return sparse.csr_array((values[real], (real.nonzero()[0], columns[real])), (count, count))


def attribute_graph(features: sparse.csr_array, k: int) -> sparse.csr_array:
    """Unit edges, both ways, from each row to its `k` nearest by Euclidean distance.

    A row without any feature has no edges.
    """
    squares = features.multiply(features).sum(axis=1)

    def closeness(rows: Ints) -> Floats:
        products = (features @ features[rows].toarray().T).T
        distances = np.maximum(squares[rows, None] + squares - 2 * products, 0)
        return np.outer(squares[rows] > 0, squares > 0) / (1 + distances)

    return (symmetrised(nearest(closeness, len(squares), k)) > 0).astype(np.float32)


def symmetrised(adjacency: sparse.csr_array) -> sparse.csr_array:
    """An edge wherever either end chose the other."""
    return adjacency.maximum(adjacency.T).tocsr()


def row_normalised(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Rows that add up to 1, or stay empty."""
    sums = adjacency.sum(axis=1)
    return (sparse.diags_array(1 / np.where(sums > 0, sums, 1)) @ adjacency).tocsr()


def laplacian(adjacency: sparse.csr_array, *, normalised: bool = False) -> sparse.csr_array:
    """D - A of a symmetric graph, or I - D^-1/2 A D^-1/2 with empty rows for lone nodes."""
    return sparse.csr_array(csgraph.laplacian(adjacency, normed=normalised))
