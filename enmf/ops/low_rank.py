"""Low-rank approximations: of a sparse matrix, and of a product of two tall tables."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels.cells import Cells
from enmf.ops.dispatch import floats
from enmf.ops.gram import gram
from enmf.ops.products import sparse_dense
from enmf.support.arrays import Floats


def power_iteration(
    cells: Cells,
    scales: tuple[Floats, Floats],
    start: Any,
    steps: int,
    *,
    values: tuple[Any, Any] = (1.0, 1.0),
    ordered: bool = False,
) -> tf.Tensor:
    """Orthonormal columns that nearly span a sparse matrix's leading right singular vectors.

    The matrix holds `values`, given for `cells` and for `cells.T`, and its rows and its columns are
    multiplied by `scales`. If `ordered`, the strongest direction comes first. Otherwise the strong
    directions are spread over all columns, as dropout wants.
    """
    row_scales, column_scales = scales
    vectors, by_column = tf.convert_to_tensor(start), floats(column_scales[:, None])
    for _ in range(steps):
        rows = sparse_dense(cells, values[0], by_column * vectors, np.square(row_scales))
        vectors = sparse_dense(cells.T, values[1], rows, column_scales)
        # On such small arrays, TensorFlow's calls would take as long as the products above.
        squares, axes = map(np.asarray, tf.linalg.eigh(gram(vectors)))
        shrunk = axes / np.sqrt(np.maximum(squares, 1e-6 * squares[-1] + 1e-20))
        vectors @= shrunk[:, ::-1] if ordered else tf.matmul(shrunk, axes, transpose_b=True)
    return vectors


def truncate(
    left: tf.Tensor, right: tf.Tensor, rank: int, left_weights: tf.Tensor, right_weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The tables of `rank` columns whose product is nearest to `left @ right.T`.

    The error of cell (r, v) weighs `left_weights[r] * right_weights[v]`. Under those weights the
    columns of the second table are orthonormal, or 0. The product itself is never formed.
    """
    # A table times itself stays positive however a GPU rounds the factors of a product.
    tables = floats(left_weights**0.5)[:, None] * left, floats(right_weights**0.5)[:, None] * right
    left_gram, right_gram = (tf.cast(tf.matmul(t, t, transpose_a=True), tf.float64) for t in tables)
    slack = 1e-5 * tf.linalg.diag_part(right_gram) + 1e-12  # Columns may be 0, or dependent.
    root = tf.linalg.cholesky(right_gram + tf.linalg.diag(slack))
    axes = tf.linalg.eigh(tf.matmul(root, left_gram @ root, transpose_a=True))[1][
        :, : -rank - 1 : -1
    ]
    maps = root @ axes, tf.linalg.triangular_solve(root, axes, adjoint=True)
    return left @ tf.cast(maps[0], left.dtype), right @ tf.cast(maps[1], right.dtype)
