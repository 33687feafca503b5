"""Work on the rows of a sparse matrix as dense blocks: the base of the TensorFlow forms.

Rows of about the same length are padded to one length and taken a block at a time. So memory is
bounded by the block, and a sum over a row's cells is a sum along an axis, which needs no atomic
adds and gives the same result every time. The device holds only the matrix as it is: a block finds
its own cells from `indptr`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from enmf.kernels.cells import Cells
from enmf.ops import dispatch
from enmf.support.arrays import Ints

type Terms[Read] = Callable[[Read], list[tf.Tensor]]

# A block should fill a GPU, and fit in a CPU's cache.
_FLOATS_ON_A_GPU, _FLOATS_ON_A_CPU, _FEWEST_CELLS = 1 << 26, 1 << 20, 1 << 12


def cells_per_block(dim: int) -> int:
    """How many vectors of `dim` floats a block holds."""
    floats = _FLOATS_ON_A_GPU if dispatch.has_accelerator() else _FLOATS_ON_A_CPU
    return max(floats // max(dim, 16), _FEWEST_CELLS)


class Places(NamedTuple):
    """Cells as arrays of shape (rows, length). Padding stands for the first cell of the matrix."""

    positions: tf.Tensor
    columns: tf.Tensor
    real: tf.Tensor  # 1.0, or 0.0 for padding.


class Group(NamedTuple):
    """Rows that are padded to one length."""

    blocks: Ints  # Each block's rows. The last row repeats until the last block is full.
    length: int
    in_pieces: bool  # Whether the rows are longer, and are read `length` cells at a time.


class Block:
    """Some `rows` of a group."""

    def __init__(self, cells: Cells, group: Group, rows: tf.Tensor) -> None:
        self.rows, self._group = rows, group
        indptr, self._columns = dispatch.resident(cells.indptr), dispatch.resident(cells.columns)
        self._begins, self._ends = (tf.gather(indptr, rows + end)[:, None] for end in (0, 1))

    def summing[Read](
        self, read: Callable[[Places], Read]
    ) -> Callable[[Terms[Read]], list[tf.Tensor]]:
        """A function that gives `terms(read(places))` for all the rows' cells.

        The terms must be sums over the cells. Rows that fit in the block are read only once.
        """
        if not self._group.in_pieces:
            whole = read(self._places(0))
            return lambda terms: terms(whole)

        def add_up(terms: Terms[Read]) -> list[tf.Tensor]:
            def add(done: tf.Tensor, *totals: tf.Tensor) -> list[tf.Tensor]:
                parts = terms(read(self._places(done)))
                return [done + length, *map(tf.add, totals, parts, strict=True)]

            length, most = self._group.length, tf.reduce_max(self._ends - self._begins)
            first = [tf.constant(length, tf.int64), *terms(read(self._places(0)))]
            return in_turn(lambda done, *_: done < most, add, first)[1:]

        return add_up

    def _places(self, skipped: Any) -> Places:
        positions = self._begins + skipped + tf.range(self._group.length, dtype=tf.int64)
        real = positions < self._ends
        positions = tf.where(real, positions, tf.constant(0, tf.int64))
        return Places(positions, tf.gather(self._columns, positions), tf.cast(real, tf.float32))


def by_blocks(
    cells: Cells, dim: int, vectors_per_row: int, compute: Callable[[Block], tf.Tensor]
) -> tf.Tensor:
    """`compute(block)`, a float32 table with a row for each of the block's, for all rows.

    It should need room for about one vector of `dim` floats a cell, and `vectors_per_row` a row.
    """
    results: list[tf.Tensor] = []
    slots, used = np.empty(cells.shape[0], np.int32), 0
    for group in groups(cells.counts, cells_per_block(dim), vectors_per_row):
        slots[group.blocks.ravel()] = used + np.arange(group.blocks.size)
        used += group.blocks.size
        with tf.control_dependencies(results[-1:]):  # Or all groups might take memory at once.
            results.append(_of_group(cells, group, compute))
    return tf.gather(tf.concat(results, 0), dispatch.resident(slots))


def groups(counts: Ints, size: int, vectors_per_row: int) -> list[Group]:
    """Rows with `counts` cells, grouped by powers of two, in blocks of at most `size` vectors."""
    if not len(counts):
        return [Group(np.empty((1, 0), np.int32), 0, False)]
    too_long = 64
    powers = np.where(counts > size, too_long, np.frexp(np.maximum(counts - 1, 0))[1])
    order = np.argsort(-powers.astype(np.int8), kind="stable")
    merged: list[Ints] = []
    for rows in np.split(order, np.flatnonzero(np.diff(powers[order])) + 1):
        # Each group is compiled, which a little padding should not be worth.
        longest = counts[merged[-1]].max() if merged else np.inf
        if longest <= size and len(rows) * longest - counts[rows].sum() <= size:
            rows = np.concatenate([merged.pop(), rows])
        merged.append(rows)
    return [_group(rows, int(counts[rows].max()), size, vectors_per_row) for rows in merged]


def in_turn(condition: Any, body: Any, start: Any) -> Any:
    """`tf.while_loop`, with the memory of one iteration."""
    return tf.while_loop(condition, body, start, parallel_iterations=1)


def each(compute: Callable[[tf.Tensor], tf.Tensor], parts: tf.Tensor) -> tf.Tensor:
    """The float32 results for `parts[0]`, `parts[1]` and so on, one after another, joined."""
    if parts.shape[0] == 1:
        return compute(parts[0])
    results = tf.map_fn(compute, parts, fn_output_signature=tf.float32, parallel_iterations=1)
    return tf.reshape(results, [-1, *results.shape[2:]])


def _group(rows: Ints, longest: int, size: int, vectors_per_row: int) -> Group:
    blocks = -(-len(rows) // max(1, size // (longest + vectors_per_row)))
    padded = np.pad(rows.astype(np.int32), (0, -len(rows) % blocks), "edge")
    return Group(padded.reshape(blocks, -1), min(longest, size), longest > size)


def _of_group(cells: Cells, group: Group, compute: Callable[[Block], tf.Tensor]) -> tf.Tensor:
    return each(lambda rows: compute(Block(cells, group, rows)), dispatch.resident(group.blocks))
