"""The counting sort that builds and transposes a sparse matrix, and the gather that follows it."""

import itertools
from typing import NamedTuple

import numpy as np

from enmf.kernels import threads
from enmf.kernels.compiling import kernel
from enmf.support.arrays import Array, Ints

_WORK_PER_ENTRY = 40  # A scattered access takes as long as this many multiply-adds.


class Sorted(NamedTuple):
    indptr: Ints  # Where each key's entries start.
    values: Ints
    tags: Ints
    places: Ints  # For each given entry, where it went; empty unless asked for.


@kernel
def _count(keys: Ints, size: int, first: int, last: int) -> Ints:
    counts = np.zeros(size, np.int64)
    for key in keys[first:last]:
        if not 0 <= key < size:
            raise IndexError("a pair lies outside the matrix")
        counts[np.uint32(key)] += 1
    return counts


@kernel
def _scatter(
    given: tuple[Ints, Ints, Ints],
    cursors: Ints,
    out: tuple[Ints, Ints, Ints],
    first: int,
    last: int,
) -> None:
    (keys, values, tags), (sorted_values, sorted_tags, places) = given, out
    for j in range(np.uintp(first), np.uintp(last)):
        key = np.uint32(keys[j])
        place = np.uintp(cursors[key])
        cursors[key] += 1
        sorted_values[place] = values[j]
        sorted_tags[place] = tags[j] if len(tags) else np.int32(j)
        if len(places):
            places[j] = place


def sort_by(
    keys: Ints, size: int, values: Ints, tags: Ints | None = None, places: bool = False
) -> Sorted:
    """A stable sort of values and tags by keys below `size`. Tags default to the positions."""
    tags = np.empty(0, np.int32) if tags is None else tags
    given = tuple(threads.readonly(one, np.int32) for one in (keys, values, tags))
    bounds = threads.even_ranges(len(keys), _WORK_PER_ENTRY)
    counts = np.array(threads.run(_count, bounds, given[0], size))
    indptr = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    # Within a key, each thread writes after the threads before it.
    starts = indptr[:-1] + np.cumsum(counts, axis=0) - counts
    cursors = dict(zip(itertools.pairwise(bounds), starts, strict=True))
    out = tuple(np.empty(len(keys) * wanted, np.int32) for wanted in (True, True, places))
    threads.run(lambda *span: _scatter(given, cursors[span], out, *span), bounds)
    return Sorted(indptr, *out)


@kernel
def _gather(values: Array, positions: Ints, out: Array, first: int, last: int) -> None:
    for j in range(np.uintp(first), np.uintp(last)):
        out[j] = values[np.uint32(positions[j])]


def gather(values: Array, positions: Ints) -> Array:
    """`values[positions]` for valid positions, several times as fast as NumPy for float32."""
    if values.dtype != np.float32 or values.ndim != 1:
        return values[positions]
    out = np.empty(len(positions), np.float32)
    inputs = threads.readonly(values), threads.readonly(positions, np.int32)
    threads.run(_gather, threads.even_ranges(len(out), _WORK_PER_ENTRY), *inputs, out)
    return out
