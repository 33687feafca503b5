"""The search for many users' best items on a GPU; the CPU's is in `enmf.kernels.search`."""

import contextlib
from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels.search import Candidates, ItemIndex, TopK, tie_order
from enmf.ops.devices import exact_products, memory_errors
from enmf.ops.dispatch import has_accelerator
from enmf.support.arrays import Floats, Ints

# The CPU's kernel gets through fewer scores in about a second. For longer lists TensorFlow would
# sort whole rows, where the kernel skips most items.
_FEWEST_SCORES, _LONGEST_LIST = 1 << 31, 99
_SCORES_PER_BLOCK = 1 << 27


class DeviceIndex(ItemIndex):
    """An `ItemIndex` that leaves large searches to a GPU, if there is one.

    The scores never leave the GPU, which receives the excluded cells and sends back the lists.
    """

    def __init__(self, vectors: Floats) -> None:
        super().__init__(vectors)
        self._items = vectors

    def search(self, vectors: Floats, users: Ints, candidates: Candidates) -> TopK:
        large = len(users) * len(self._items) >= _FEWEST_SCORES and candidates.k <= _LONGEST_LIST
        if large and has_accelerator():
            with contextlib.suppress(MemoryError), memory_errors(), exact_products():
                return search_on_device(vectors, self._items, users, candidates)
        return super().search(vectors, users, candidates)


def search_on_device(vectors: Floats, items: Floats, users: Ints, candidates: Candidates) -> TopK:
    """`ItemIndex(items).search`, a block of users at a time."""
    order = tie_order(len(items))  # Of equal scores, `top_k` takes the first.
    order = order if candidates.allowed is None else order[candidates.allowed[order]]
    places = np.full(len(items), -1)
    places[order] = np.arange(len(order))
    table, k, rows = (
        tf.constant(items[order]),
        min(candidates.k, len(order)),
        candidates.rows_of(users),
    )
    shape = len(users), min(candidates.k, len(items))
    lists = TopK(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32))
    size = max(1, _SCORES_PER_BLOCK // max(len(order), 1))
    for block in (slice(start, start + size) for start in range(0, len(users), size)):
        excluded = candidates.excluded.take_rows(rows[block])
        cells = np.column_stack([excluded.rows, places[excluded.columns]])
        scores, best = _best(vectors[users[block]], table, cells[cells[:, 1] >= 0], k)
        lists.scores[block, :k] = scores = scores.numpy()
        lists.items[block, :k] = np.where(scores > -np.inf, order[best.numpy()], -1)
    return lists


@tf.function(
    input_signature=[
        *[tf.TensorSpec([None, None])] * 2,
        tf.TensorSpec([None, 2], tf.int64),
        tf.TensorSpec([], tf.int32),
    ],
    autograph=False,
)
def _best(users: tf.Tensor, items: tf.Tensor, excluded: tf.Tensor, k: tf.Tensor) -> Any:
    scores = tf.matmul(users, items, transpose_b=True)
    lowest = tf.fill(tf.shape(excluded)[:1], -np.inf)
    return tf.math.top_k(tf.tensor_scatter_nd_update(scores, excluded, lowest), k)
