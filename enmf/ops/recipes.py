"""The large parts of a batch, which a GPU makes for itself from the batch's members.

Each function here gives arrays. While batches are loaded for a GPU it gives a `Recipe` instead,
which the compiled step turns into the same values before `train_step` sees them.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from enmf.kernels import masks
from enmf.kernels.cells import Cells, padded_size
from enmf.ops.dispatch import resident
from enmf.support.arrays import Floats, Ints

_deferred = contextvars.ContextVar("deferred", default=False)


class Recipe(NamedTuple):
    make: Callable[..., Any]
    arguments: tuple[Any, ...]


class RowCells(NamedTuple):
    """The cells of some rows, padded to one of a few sizes."""

    rows: Any  # For each cell, the place of its row among those that were asked for,
    columns: Any  # its column (-1 for padding),
    values: Any  # and its value. One value stands for all.


@contextlib.contextmanager
def deferring(deferred: bool = True) -> Iterator[None]:
    token = _deferred.set(deferred)
    try:
        yield
    finally:
        _deferred.reset(token)


def made(batch: Any) -> Any:
    """A batch of tensors, in which every recipe has been followed."""
    if isinstance(batch, Recipe):
        return batch.make(*batch.arguments)
    if isinstance(batch, tuple) and hasattr(batch, "_fields"):
        return type(batch)(*map(made, batch))
    return batch


class Matrix:
    """A sparse matrix from which batches take rows. A GPU holds all of it."""

    def __init__(self, cells: Cells, values: Floats) -> None:
        self.cells, self._values = cells, values

    def rows(self, members: Ints) -> Any:
        """The members' `RowCells`."""
        if not _deferred.get():
            return RowCells(*self.cells.padded_rows(members, self._values))
        # XLA must know the size, and compiles for each shape: so an empty array carries it.
        size = padded_size(int(self.cells.counts[members].sum()))
        return Recipe(self._rows_on_device, (members, np.empty((size, 0), np.float32)))

    def _rows_on_device(self, members: tf.Tensor, sized: tf.Tensor) -> RowCells:
        indptr, size = resident(self.cells.indptr), tf.shape(sized)[0]
        begins, ends = (tf.cast(tf.gather(indptr, members + end), tf.int32) for end in (0, 1))
        filled, slots = tf.cumsum(ends - begins), tf.range(size)
        real = slots < filled[-1]
        endings = tf.math.unsorted_segment_sum(tf.ones_like(filled), filled, size + 1)
        rows = tf.where(real, tf.cumsum(endings[:-1]), 0)
        positions = tf.where(real, slots + tf.gather(ends - filled, rows), 0)
        columns = tf.cast(tf.gather(resident(self.cells.columns), positions), tf.int32)
        values = resident(self._values)
        values = tf.gather(values, positions) if len(self._values) > 1 else values
        return RowCells(rows, tf.where(real, columns, -1), values)


def dropout_masks(key: int, members: Ints, dim: int, rate: float) -> Any:
    """For each member, `dim` factors: 0 at `rate`, and otherwise what keeps the mean at 1."""
    if not _deferred.get():
        return masks.dropout_masks(key, members, dim, rate)
    return Recipe(_masks_on_device, (np.uint32(key), members, dim, rate))


def _masks_on_device(key: tf.Tensor, members: tf.Tensor, dim: int, rate: float) -> tf.Tensor:
    places = tf.cast(members, tf.uint32)[:, None] * dim + tf.cast(tf.range(dim), tf.uint32)
    bits = places * masks.SPREAD ^ key
    bits ^= tf.bitwise.right_shift(bits, 16)
    for factor, shift in masks.ROUNDS:
        bits *= factor
        bits ^= tf.bitwise.right_shift(bits, shift)
    return tf.where(bits >= int(rate * 2**32), 1 / (1 - rate), 0.0)
