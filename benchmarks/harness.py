"""Timing, and the table that every suite of benchmarks writes."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numba
import pandas as pd
from threadpoolctl import threadpool_limits

from enmf.support.files import replacing
from experiments.runner.processor import processor

THREADS = numba.config.NUMBA_NUM_THREADS
"""Every library gets this many."""


class Row(NamedTuple):
    """One job, done by this library and by a peer in the same process."""

    work: str
    data: str
    seconds: float
    peer: str
    peer_seconds: float
    note: str = ""  # The quality that each reached, and anything else that the times need.


def seconds(call: Callable[[], object]) -> float:
    """The time of one call."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """The median time of a call, after one that loads its kernels."""
    if warm_up:
        call()
    return statistics.median(seconds(call) for _ in range(repeats))


def timed_fit(model: Any, log: Any, epochs: int | None) -> tuple[float, float]:
    """The time of a whole `fit`, and the median time of its epochs after the first."""
    import keras

    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    whole = seconds(lambda: model.fit(log, epochs=epochs, callbacks=[clock], verbose=0))
    return whole, statistics.median(later - earlier for earlier, later in itertools.pairwise(ends))


def one_blas_thread() -> threadpool_limits:
    """What `implicit` asks for: it runs its own threads."""
    return threadpool_limits(1, "blas")


def markdown(table: pd.DataFrame) -> str:
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write(name: str, text: str, out_dir: Path) -> None:
    """Print a suite's results, and write them to `out_dir/benchmark_NAME.md`."""
    print(text)
    threads = f"{THREADS} thread{'s' * (THREADS > 1)}"
    method = f"`python -m benchmarks --suites={name}` on {threads} of {processor()}."
    with replacing(out_dir / f"benchmark_{name}.md") as draft:
        draft.write_text(f"# Benchmark: {name}\n\n{method}\n\n{text}", encoding="utf-8")


def record(name: str, rows: Sequence[Row], out_dir: Path) -> None:
    """`write` the rows as a table. A ratio below 1 means that this library is faster."""
    table = pd.DataFrame(
        {
            "Work": row.work,
            "Data": row.data,
            "enmf": _duration(row.seconds),
            "Peer": row.peer,
            "Peer's time": _duration(row.peer_seconds),
            "Ratio": f"{row.seconds / row.peer_seconds:.3g}",
            "Note": row.note,
        }
        for row in rows
    )
    write(name, markdown(table), out_dir)


def _duration(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"
