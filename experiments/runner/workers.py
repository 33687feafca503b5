"""Processes that share the cores, for runs side by side."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import loky

from enmf.cli.startup import tensorflow_hushed
from enmf.errors import InputError

_THREAD_LIMITS = (
    *("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("TF_NUM_INTEROP_THREADS", "TF_NUM_INTRAOP_THREADS"),
)
# By default glibc maps each large tensor afresh, and a network spends its step on page faults.
_KEEP_FREED_MEMORY = "hugetlb=1", "mmap_max=0", "arena_max=1", "trim_threshold=4000000000"
_VARIABLES = {
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{one}" for one in _KEEP_FREED_MEMORY),
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    # A larger model is no leak, and a process that loky replaces must import TensorFlow again.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}


def side_by_side[Result](
    function: Callable[[Any], Result], items: Iterable[Any], processes: int
) -> Iterator[Result]:
    """`map`, in processes that each get an equal share of the cores."""
    threads = str(max(1, loky.cpu_count() // processes))
    variables = dict.fromkeys(_THREAD_LIMITS, threads) | _VARIABLES
    pool = loky.ProcessPoolExecutor(processes, initializer=_start_quietly, env=variables)
    try:
        yield from pool.map(function, items)
    except loky.BrokenProcessPool:
        raise InputError("a process died, perhaps out of memory: go on with fewer --jobs") from None
    finally:
        pool.shutdown(kill_workers=True)


def _start_quietly() -> None:
    with tensorflow_hushed():
        import tensorflow  # noqa: F401
    logging.getLogger("enmf").setLevel(logging.ERROR)  # A failure is reported with its cell.
