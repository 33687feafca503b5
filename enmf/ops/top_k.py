"""Each user's best items, with exclusions."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from enmf.errors import InputError
from enmf.kernels import threads
from enmf.kernels import top_k as kernels
from enmf.kernels.cells import Cells
from enmf.kernels.simd import Width
from enmf.kernels.top_k import LANES
from enmf.ops.dispatch import constant, has_accelerator
from enmf.support.arrays import Floats, Ints, Mask

_SCORES_PER_BLOCK = 1 << 23


class TopK(NamedTuple):
    """One row a user, best first. Where fewer than k items are eligible, the rest are -1."""

    items: Ints
    scores: Floats


class Candidates(NamedTuple):
    """What may be listed: k items, none in the user's row of `excluded`, all `allowed`."""

    k: int
    excluded: Cells
    allowed: Mask | None = None


@functools.lru_cache(maxsize=4)
def tie_order(count: int) -> Ints:
    """The order in which items with equal scores are listed.

    It is fixed but scrambled: items are often numbered by popularity or age, and their own order
    would give a model that knows nothing more hits than chance.
    """
    scrambled = np.arange(1, count + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)
    return threads.readonly(np.argsort(scrambled), np.int32)


def top_k(scores: tf.Tensor, excluded: tf.Tensor, k: int | tf.Tensor) -> TopK:
    """The TensorFlow form, on a block of scores and a Boolean mask that broadcasts to it."""
    order = constant(tie_order(scores.shape[1]))
    masked = tf.where(excluded, tf.constant(-np.inf, scores.dtype), scores)
    best, places = tf.math.top_k(tf.gather(masked, order, axis=1), k)
    return TopK(tf.where(best > -np.inf, tf.gather(order, places), -1), best)


def top_k_in_blocks(score: Callable[[Ints], tf.Tensor], rows: Ints, candidates: Candidates) -> TopK:
    """Rank with a function that gives every item's score for a block of `rows`."""
    k, excluded, allowed = candidates
    count = excluded.shape[1]
    k, size = min(k, count), max(1, _SCORES_PER_BLOCK // count)
    lists = TopK(np.empty((len(rows), k), np.int32), np.empty((len(rows), k), np.float32))
    for start in range(0, len(rows), size):
        block = rows[start : start + size]
        scores = tf.convert_to_tensor(score(block))
        if scores.shape != (len(block), count):
            raise InputError(f"expected scores of shape {(len(block), count)}, not {scores.shape}")
        scores = scores if scores.dtype.is_floating else tf.cast(scores, tf.float64)
        if np.isnan(np.max(scores)):
            raise InputError("some scores are NaN, so the items cannot be ranked")
        mask = excluded.take_rows(block).matrix().toarray()
        best = top_k(scores, mask if allowed is None else mask | ~allowed, k)
        lists.items[start : start + size], lists.scores[start : start + size] = best
    return lists


class ItemIndex:
    """Item vectors, arranged for an exact search by inner product."""

    def __init__(self, vectors: Floats) -> None:
        count, dim = vectors.shape
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        self._vectors, self._by_length = vectors, np.argsort(-lengths)
        slots = -(-count // LANES) * LANES
        packed = threads.aligned_table(slots // LANES * dim, LANES)
        padded = vectors[np.resize(self._by_length, slots)].reshape(-1, LANES, dim)
        packed.reshape(-1, dim, LANES)[:] = padded.transpose(0, 2, 1)
        item_of_tie_rank = tie_order(count)[::-1].copy()
        self._panels = kernels.Panels(
            vectors=packed,
            longest=lengths[self._by_length[::LANES]].astype(np.float32),
            tie_ranks=_inverse(item_of_tie_rank)[self._by_length],
            slot_of_item=_inverse(self._by_length),
            item_of_tie_rank=item_of_tie_rank,
        )
        self._all_slots = self._open_slots(np.ones(count, bool))

    def search(self, users: Floats, rows: Ints, candidates: Candidates) -> TopK:
        """The best items for `users[rows]`; `candidates.excluded` has a row for each of `users`."""
        k, excluded, allowed = candidates
        if has_accelerator() and len(rows) * len(self._vectors) > _SCORES_PER_BLOCK:
            items = tf.transpose(self._vectors)
            return top_k_in_blocks(lambda block: tf.matmul(users[block], items), rows, candidates)
        shape = len(rows), min(k, len(self._vectors))
        lists = TopK(np.empty(shape, np.int32), np.empty(shape, np.float32))
        threads.run(
            kernels.top_k,
            threads.even_ranges(len(rows), self._vectors.size) if len(rows) > 1 else [0, len(rows)],
            Width(LANES),
            tuple(self._panels),
            threads.readonly(users),
            threads.readonly(rows, np.int32),
            (excluded.indptr, excluded.columns),
            self._all_slots if allowed is None else self._open_slots(allowed),
            *lists,
        )
        return lists

    def _open_slots(self, allowed: Mask) -> Ints:
        slots = np.pad(allowed[self._by_length], (0, -len(allowed) % LANES))
        return np.packbits(slots, bitorder="little").view(f"<u{LANES // 8}").astype(np.int64)


def _inverse(permutation: Ints) -> Ints:
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
