"""Runs a kernel over ranges of rows on a pool of threads.

The kernels release the GIL. Numba's own `parallel=True` is not used because its default
threading layer aborts the process when two Python threads enter it at once.
"""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from enmf.support.arrays import Array, Floats, Ints

# Multiply-adds that take about as long as waking a thread.
_WORK_PER_THREAD = 2_000_000


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix="enmf")


if hasattr(os, "register_at_fork"):  # A forked child has the pool, but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count(work: float) -> int:
    """How many threads are worth waking for `work` multiply-adds."""
    return max(1, min(numba.config.NUMBA_NUM_THREADS, int(work // _WORK_PER_THREAD)))


def even_ranges(rows: int, work_per_row: float) -> list[int]:
    """The bounds of one range of rows for each thread, when all rows cost the same."""
    parts = thread_count(rows * work_per_row)
    return [rows * part // parts for part in range(parts + 1)]


def balanced_ranges(indptr: Ints, work_per_cell: float, work_per_row: float) -> list[int]:
    """The bounds of one range of rows for each thread, when a row's cells add to its cost."""
    work = int(indptr[-1]) * work_per_cell + (len(indptr) - 1) * work_per_row
    return balanced_parts(indptr, work_per_row / work_per_cell, thread_count(work))


def balanced_parts(indptr: Ints, cells_per_row: float, parts: int) -> list[int]:
    """The bounds of ranges of equal cost, when a row itself costs as much as some cells."""
    work = indptr + np.arange(len(indptr)) * float(cells_per_row)
    inner = np.searchsorted(work, np.arange(1, parts) * (work[-1] / parts))
    return [0, *inner.tolist(), len(indptr) - 1]


def run[Result](kernel: Callable[..., Result], bounds: list[int], *arguments: Any) -> list[Result]:
    """Call `kernel(*arguments, first, last)` on each range, the first one in this thread."""
    if len(bounds) == 2:
        return [kernel(*arguments, *bounds)]
    own, *others = itertools.pairwise(bounds)
    pending = [_pool().submit(kernel, *arguments, *span) for span in others]
    return [kernel(*arguments, *own), *(future.result() for future in pending)]


def readonly(values: Any, dtype: type = np.float32) -> Array:
    """A kernel's input in one fixed form: Numba would compile anew for each other form."""
    view: Array = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def aligned_table(rows: int, columns: int) -> Floats:
    """An unset float32 table that starts on a cache line, which TensorFlow takes without a copy."""
    spare = np.empty(rows * columns + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + rows * columns].reshape(rows, columns)
