"""Each user's best items, with exclusions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from enmf.errors import InputError
from enmf.kernels import threads
from enmf.kernels import top_k as kernels
from enmf.kernels.cells import Cells
from enmf.kernels.simd import Width
from enmf.kernels.top_k import LANES
from enmf.support.arrays import Floats, Ints, Mask

_SCORES_PER_BLOCK = 1 << 23


class TopK(NamedTuple):
    """One row a user, best first. Where fewer than k items are eligible, the rest are -1."""

    items: Ints
    scores: Floats

    @classmethod
    def unset(cls, lists: int, k: int) -> TopK:
        return cls(np.empty((lists, k), np.int32), np.empty((lists, k), np.float32))


class Candidates(NamedTuple):
    """What may be listed: k items, none in the user's row of `excluded`, all `allowed`."""

    k: int
    excluded: Cells
    allowed: Mask | None = None
    rows: Ints | None = None
    """Each list's row of `excluded`, if that is not the code of its user."""
    repeats: bool = False
    """Whether users' own items may be listed, for a scorer that then scores differently."""

    def rows_of(self, users: Ints) -> Ints:
        """Each list's row of `excluded`."""
        return users if self.rows is None else self.rows

    def part(self, lists: slice | Mask) -> Candidates:
        """Those of some of the lists."""
        return self if self.rows is None else self._replace(rows=self.rows[lists])

    def among(self, items: Mask) -> Candidates:
        return self._replace(allowed=items if self.allowed is None else items & self.allowed)


@functools.lru_cache(maxsize=4)
def tie_order(count: int) -> Ints:
    """The order in which items with equal scores are listed.

    It is fixed but scrambled: items are often numbered by popularity or age, and their own order
    would give a model that knows nothing more hits than chance.
    """
    scrambled = np.arange(1, count + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)
    return threads.readonly(np.argsort(scrambled), np.int32)


@functools.lru_cache(maxsize=4)
def tie_ranks(count: int) -> tuple[Ints, Ints]:
    """Each item's rank, of which the higher wins a tie, and the item of each rank."""
    items = threads.readonly(tie_order(count)[::-1], np.int32)
    return threads.readonly(_inverse(items), np.int32), items


def top_k_in_blocks(score: Callable[[Ints], Any], users: Ints, candidates: Candidates) -> TopK:
    """Rank with a function that gives every item's score for a block of `users`."""
    excluded, count = candidates.excluded, candidates.excluded.shape[1]
    allowed = np.ones(count, bool) if candidates.allowed is None else candidates.allowed
    rows = threads.readonly(candidates.rows_of(users), np.int32)
    lists = TopK.unset(len(users), min(candidates.k, count))
    size = max(1, _SCORES_PER_BLOCK // count)
    for start in range(0, len(users), size):
        block = slice(start, start + size)
        scores, shape = np.asarray(score(users[block])), (len(users[block]), count)
        if scores.shape != shape:
            raise InputError(f"expected scores of shape {shape}, not {scores.shape}")
        scores = threads.readonly(scores, np.float32 if scores.dtype == np.float32 else np.float64)
        if np.isnan(scores.max()):
            raise InputError("some scores are NaN, so the items cannot be ranked")
        best = np.empty(lists.scores[block].shape, scores.dtype)
        threads.run(
            kernels.best_of_rows,
            threads.even_ranges(len(scores), 8 * count),
            scores,
            (excluded.indptr, excluded.columns, rows[block]),
            threads.readonly(allowed, bool),
            tie_ranks(count),
            lists.items[block],
            best,
        )
        lists.scores[block] = best
    return lists


class ItemIndex:
    """Item vectors, arranged for an exact search by inner product."""

    def __init__(self, vectors: Floats) -> None:
        count, dim = self._shape = vectors.shape
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        by_length = np.argsort(-lengths)
        slots = -(-count // LANES) * LANES
        packed = threads.aligned_table(slots // LANES * dim, LANES)
        padded = vectors[np.resize(by_length, slots)].reshape(-1, LANES, dim)
        packed.reshape(-1, dim, LANES)[:] = padded.transpose(0, 2, 1)
        ranks, item_of_rank = tie_ranks(count)
        self._panels = kernels.Panels(
            vectors=packed,
            longest=lengths[by_length[::LANES]].astype(np.float32),
            tie_ranks=ranks[by_length],
            slot_of_item=_inverse(by_length),
            item_of_tie_rank=item_of_rank,
        )
        self._by_length = by_length
        self._all_slots = self._open_slots(np.ones(count, bool))

    def search(self, vectors: Floats, users: Ints, candidates: Candidates) -> TopK:
        """The best items for each of `vectors[users]`."""
        (count, dim), excluded, allowed = self._shape, candidates.excluded, candidates.allowed
        lists = TopK.unset(len(users), min(candidates.k, count))
        users = threads.readonly(users, np.int32)
        rows = users if candidates.rows is None else threads.readonly(candidates.rows, np.int32)
        threads.run(
            kernels.top_k,
            threads.even_ranges(len(users), count * dim) if len(users) > 1 else [0, len(users)],
            Width(LANES),
            tuple(self._panels),
            threads.readonly(vectors),
            users,
            (excluded.indptr, excluded.columns, rows),
            self._all_slots if allowed is None else self._open_slots(allowed),
            *lists,
        )
        return lists

    def _open_slots(self, allowed: Mask) -> Ints:
        slots = np.zeros(len(self._panels.longest) * LANES, bool)
        slots[: len(allowed)] = allowed.take(self._by_length)
        return np.packbits(slots, bitorder="little").view(f"<u{LANES // 8}").astype(np.int64)


def _inverse(permutation: Ints) -> Ints:
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
