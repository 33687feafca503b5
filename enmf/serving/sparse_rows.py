"""Arrays and sparse rows inside an exported graph."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf.support.arrays import Array


def stored(values: Array) -> tf.Variable:
    """As a variable, since the constants of a graph are limited to 2 GB."""
    return tf.Variable(values, trainable=False)


class SparseRows(tf.Module):
    def __init__(self, indptr: Array, columns: Array) -> None:
        super().__init__()
        self._indptr = stored(indptr.astype(np.int64))
        self._columns = stored(columns.astype(np.int32))

    def entries(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For each entry of these rows: its row's place in `rows`, its column, and its index."""
        spans = tf.ragged.range(tf.gather(self._indptr, rows), tf.gather(self._indptr, rows + 1))
        columns = tf.cast(tf.gather(self._columns, spans.values), tf.int64)
        return spans.value_rowids(), columns, spans.values


def spread(owners: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, shape: list[Any]) -> tf.Tensor:
    """The dense matrix in which `values` are added up at (owners, columns)."""
    return tf.scatter_nd(tf.stack([owners, columns], 1), values, tf.cast(shape, tf.int64))
