"""The hybrid's time and memory: beside `enmf-ls`, implicit's lists and RecTools' SASRec."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import enmf
from benchmarks.harness import markdown, median_seconds, one_blas_thread, seconds
from benchmarks.next_item_tasks import Task, by_date, gowalla, last_row
from benchmarks.peers import Implicit
from benchmarks.scale import generated_log, peak_memory

SIZES = 200_000, 1_000_000, 10_000_000
_DIM, _TURNS = 64, 3

_REAL = f"""Medians of {_TURNS} turns at d = {_DIM}. Lists are the top 10; one user's time is the
mean over 500.
"""
_GENERATED = """One run each, in a process of its own, on the generated logs of the `scale` suite.
Memory is the peak of the whole process, with the log and TensorFlow.
The hybrid is made to keep its blend, which takes longer, even if it gains nothing on such a log.
"""
_SASREC = """SASRec's figures come from `benchmarks/next_item_sasrec.py`, which has its settings;
they were not searched. Its curve is `next_item_sasrec_curve.jsonl`, from a run on one thread that
was stopped after 25 minutes of processor time, at epoch {last}, so it may not have reached its
best. Its NDCG is that of epoch {best}, the best on validation data. Its time is {best} times the
quickest epoch of `next_item_sasrec_timed.jsonl`, a short run on as many threads as the hybrid,
without validation.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    return "\n".join([real(data_dir), generated(SIZES), beside_sasrec(data_dir, out_dir)])


def real(data_dir: Path) -> str:
    tasks = [by_date("Online Retail", 14, data_dir), last_row("Beauty", data_dir)]
    tasks += [last_row("ML-1M", data_dir), gowalla(data_dir, _DIM)]
    return f"{markdown(pd.DataFrame(map(_times, tasks)))}\n{_REAL}"


def generated(sizes: tuple[int, ...]) -> str:
    rows = []
    for size in sizes:
        own, plain = (_in_new_process(name, size) for name in ("enmf-hybrid", "enmf-ls"))
        rows.append(
            {"Rows": f"{size:,}", "Fit": _ratio(own[0], plain[0], "s")}
            | {"Memory": _ratio(own[1], plain[1], "GB")}
        )
    return f"{markdown(pd.DataFrame(rows))}\n{_GENERATED}"


def beside_sasrec(data_dir: Path, out_dir: Path) -> str:
    curve, timed = (
        pd.read_json(out_dir / f"next_item_sasrec_{part}.jsonl", lines=True)
        for part in ("curve", "timed")
    )
    task, best = last_row("Beauty", data_dir), curve.loc[curve["validation"].idxmax()]
    [ndcg] = task.scores(task.fitted("enmf-hybrid")).values()
    own = median_seconds(partial(task.fitted, "enmf-hybrid"), _TURNS, warm_up=False)
    peer = best["epoch"] * timed["seconds"].min()
    table = {
        task.name: ["enmf-hybrid", "RecTools' SASRec"],
        "NDCG@10": [f"{ndcg:.4f}", f"{best['test']:.4f}"],
        "Training": [f"{own:.3g} s, or 1/{peer / own:.0f}", f"{peer:.0f} s"],
    }
    method = _SASREC.format(last=len(curve), best=int(best["epoch"]))
    return f"{markdown(pd.DataFrame(table))}\n{method}"


def _times(task: Task) -> dict[str, str]:
    train, fits = task.train.without_idle_ids(), []
    for _ in range(1 + _TURNS):  # In turn, so that a slow spell of the machine falls on both.
        models = enmf.HybridENMF(dim=_DIM, holdout=task.holdout), enmf.LeastSquaresENMF(dim=_DIM)
        fits.append([seconds(partial(model.fit, train, verbose=0)) for model in models])
    model, peer = models[0], Implicit(dim=_DIM)
    peer.fit(train, epochs=3, verbose=0)
    trained: Any = peer.trained
    everyone = partial(trained.recommend, np.arange(len(train.users)), peer.matrix)
    with one_blas_thread():
        theirs = median_seconds(everyone, _TURNS, warm_up=False)
    users = np.random.default_rng(0).choice(train.users.ids, 500).tolist()
    each = median_seconds(lambda: list(map(model.recommend, users)), _TURNS, warm_up=False)
    own, plain = np.median(fits[1:], axis=0)
    return {
        "Data": f"{task.name.partition(',')[0]}, {len(train):,} pairs",
        "Fit / `enmf-ls`": _ratio(own, plain, "s"),
        "Every list / implicit": _ratio(
            median_seconds(model.recommend, _TURNS, False), theirs, "s"
        ),
        "One list": f"{each / len(users) * 1e3:.2f} ms",
    }


def _ratio(own: float, other: float, unit: str) -> str:
    return f"{own:.3g} / {other:.3g} {unit} = {own / other:.2g}"


def _in_new_process(name: str, size: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_fit, name, size).result()


@mock.patch("enmf.hybrid.rehearsal._SOME_LEAD", -np.inf)
def _fit(name: str, size: int) -> tuple[float, float]:
    """The seconds, and the peak in gigabytes."""
    enmf.create(name, dim=_DIM).fit(generated_log(200_000), verbose=0)  # Loads the kernels.
    log, model = generated_log(size), enmf.create(name, dim=_DIM)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the generator's peak.
    took = seconds(partial(model.fit, log, verbose=0))
    return took, peak_memory() / 1e9
