"""How soon LeastSquaresENMF, implicit and irspack reach the same quality."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.datasets import GENERATED, METRIC, load_split
from benchmarks.harness import markdown, median_seconds, seconds
from benchmarks.peers import PEERS
from benchmarks.settings import MODELS, tuned
from enmf.interactions import Interactions
from enmf.selection.splits import some_users

_SWEEPS, _SHARE = 12, 0.99

_METHOD = f"""Each library has d = 64 and its best settings on validation data. The goal is
{_SHARE:.0%} of the better peer's test {METRIC} after {_SWEEPS} sweeps, on the mean curve of three
seeds (on generated data: one seed, 10,000 users). A time is the median of whole fits from a ready
log or matrix, with the fewest sweeps that reach the goal. A peer that never reaches it is timed to
{_SHARE:.0%} of its own result, marked *.

![Quality against time](benchmark_least_squares.png)
"""


def report(data_dir: Path, out_dir: Path) -> str:
    names = ("ml-1m", "epinions", "gowalla", GENERATED)
    figure, rows = Figure(figsize=(13, 3.2), layout="constrained"), []
    for name, axes in zip(names, figure.subplots(1, len(names)), strict=True):
        split = load_split(name, data_dir)
        test = some_users(split.test, 10_000, 0) if name == GENERATED else split.test
        rows.append(_race(name, split.final_train, test, axes))
    figure.axes[0].set_ylabel(METRIC.upper())
    figure.axes[0].legend(loc="lower right")
    figure.savefig(out_dir / "benchmark_least_squares.png", dpi=110)
    return f"{markdown(pd.DataFrame(rows))}\n{_METHOD}"


def _race(name: str, train: Interactions, test: Interactions, axes: Any) -> dict[str, str]:
    seeds, repeats = (1, 1) if name == GENERATED else (3, 5)
    curves = {
        model: np.mean([_curve(tuned(model, name, seed=s), train, test) for s in range(seeds)], 0)
        for model in MODELS
    }
    goal = _SHARE * max(curves[peer][-1] for peer in PEERS)
    row, times = {"Data": name, "Goal": f"{goal:.4f}"}, {}
    for model, curve in curves.items():
        reaches = curve.max() >= goal
        sweeps = 1 + int(np.argmax(curve >= (goal if reaches else _SHARE * curve[-1])))
        fit = _fit(model, name, train)
        times[model] = median_seconds(partial(fit, sweeps), repeats, warm_up=False)
        row[model] = f"{times[model]:.3g} s (sweeps: {sweeps}){'' if reaches else '*'}"
        # The other points lie on the line through this time and that of another fit.
        other = 1 if sweeps > 2 else 4
        slope = (times[model] - seconds(partial(fit, other))) / (sweeps - other)
        at = times[model] + slope * (np.arange(1, _SWEEPS + 1) - sweeps)
        axes.plot(at, curve, marker=".", label=model)
    axes.axhline(goal, color="grey", linestyle=":")
    axes.set(title=name, xlabel="seconds", xlim=(0, None), ylim=(0.85 * goal, None))
    return row | {"Ratio": f"{times['enmf-ls'] / min(times[peer] for peer in PEERS):.2f}"}


def _curve(model: Any, train: Interactions, test: Interactions) -> list[float]:
    model.compile(metrics=[METRIC])
    history = model.fit(train, epochs=_SWEEPS, validation_data=test, verbose=0).history
    return history[f"val_{METRIC}"]


def _fit(model: str, name: str, train: Interactions) -> Callable[[int], object]:
    if model not in PEERS:
        return lambda sweeps: tuned(model, name).fit(train, epochs=sweeps, verbose=0)
    peer = tuned(model, name)
    peer.fit(train, epochs=0, verbose=0)
    return partial(peer.solve, peer.matrix)
