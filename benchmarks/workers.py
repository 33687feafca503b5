"""`fit` on 20 million generated rows: one worker on one core, and two on a core each."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import enmf
from benchmarks.datasets import generated_20m
from benchmarks.harness import markdown, timed_fit
from benchmarks.loopback import worker_environments
from enmf.interactions import Interactions, Vocabulary

_REPEATS = 3
_EPOCHS = {"enmf-ls": 12, "enmf-u": 10}

_METHOD = f"""The log is generated: 20 million rows, 140,000 users and 27,000 items. Each process is
pinned to a core of its own, and the workers talk over loopback. Settings are the defaults, but for
`enmf-u`'s epochs. A time is the median of {_REPEATS} runs, taken in turn with one worker and with
two, after a fit on a part of the log that loads the kernels. The single worker uses no strategy.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        log, path = generated_20m(), f"{folder}/pairs.npy"
        np.save(path, [log.user_codes, log.item_codes])
        times = np.median([[_times(count, path) for count in (1, 2)] for _ in range(_REPEATS)], 0)
    works = [
        (model, work) for model, n in _EPOCHS.items() for work in (f"`fit`, {n} epochs", "An epoch")
    ]
    rows = [
        {"Model": model, "Work": work, "One worker": f"{one:.3g} s", "Two workers": f"{two:.3g} s"}
        | {"Speed-up": f"{one / two:.2f}"}
        for (model, work), (one, two) in zip(works, times.T, strict=True)
    ]
    return f"{markdown(pd.DataFrame(rows))}\n{_METHOD}"


def _times(count: int, path: str) -> list[float]:
    """The chief's times of a fit and of an epoch, for each model."""
    cores = sorted(os.sched_getaffinity(0))[:count]
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", __name__, path],
            env=environment | {"NUMBA_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            preexec_fn=partial(os.sched_setaffinity, 0, [core]),
        )
        for core, environment in zip(cores, worker_environments(count), strict=True)
    ]
    outputs = [worker.communicate()[0] for worker in workers]
    if any(worker.returncode for worker in workers):
        raise RuntimeError("a worker failed")
    return list(map(float, outputs[0].split()))


def _work(path: str) -> None:
    import tensorflow as tf

    clustered = "TF_CONFIG" in os.environ
    strategy = (
        tf.distribute.MultiWorkerMirroredStrategy() if clustered else tf.distribute.get_strategy()
    )
    users, items = np.load(path)
    ids = (Vocabulary(np.arange(codes.max() + 1)) for codes in (users, items))
    log = Interactions.from_codes(next(ids), next(ids), users, items)
    with strategy.scope():
        for name, epochs in _EPOCHS.items():
            enmf.create(name).fit(log.take(np.arange(100_000)), epochs=1, verbose=0)
            model = enmf.create(name)
            print(*timed_fit(model, log, epochs))
    model.replicas.from_chief(lambda: None)


if __name__ == "__main__":
    _work(sys.argv[1])
