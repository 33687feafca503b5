"""A month of daily updates, beside a fresh fit on the same rows."""

import statistics
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import enmf
from benchmarks.harness import Row, seconds
from enmf.interactions import Interactions, generate

_DAY, _TEST_DAYS = 86_400, 14


def run(data_dir: Path) -> list[Row]:
    retail = Interactions.read(data_dir / "online-retail" / "online_retail.csv.gz")
    rows = [*month(retail, "Online Retail", ["enmf-hybrid", "enmf-ls", "enmf-u"], days=30, seeds=3)]
    large = generate(250_000, 50_000, 5_000_000, side=False, text_ids=True)
    models = ["enmf-hybrid", "enmf-ls", "userreg"]
    return [*rows, *month(large, "5M generated rows", models, days=3, seeds=1)]


def month(log: Interactions, data: str, models: list[str], days: int, seeds: int) -> Iterator[Row]:
    assert log.times is not None
    day = _DAY * log.ticks_per_second
    last = int(log.times.max()) // day + 1 - _TEST_DAYS
    edges = [number * day for number in range(last - days, last + 1)]
    first = log.period(edges[0], edges[1])[0].without_idle_ids()
    each_day = (log.period(start, end)[1].without_idle_ids() for start, end in pairwise(edges))
    news = [rows for rows in each_day if len(rows)]
    whole, test = log.period(edges[-1], edges[-1] + _TEST_DAYS * day)
    whole = whole.without_idle_ids()
    for name in models:
        updates, fits, qualities = [], [], []
        for seed in range(seeds):
            updated, fresh = (enmf.create(name, seed=seed) for _ in range(2))
            updated.fit(first, verbose=0)
            updates += [seconds(partial(updated.update, rows)) for rows in news]
            fits.append(seconds(partial(fresh.fit, whole, verbose=0)))
            qualities.append([_quality(model, test) for model in (updated, fresh)])
        ours, theirs = (dict(zip(qualities[0][0], one, strict=True)) for one in _means(qualities))
        note = "; ".join(f"{what} {ours[what]:.4f}, fresh {theirs[what]:.4f}" for what in ours)
        note += f". {len(news)} updates in {days} days, {seeds} seed{'s' * (seeds > 1)}"
        work, times = f"`update` of `{name}` with a day", map(statistics.median, (updates, fits))
        yield Row(work, data, next(times), "a fresh `fit`", next(times), note)


def _quality(model: Any, test: Interactions) -> dict[str, float]:
    if model.task == "rating":
        return {"RMSE": model.evaluate(test, metrics=["rmse"])[1]}
    kinds = {"NDCG@10 of new items": True, "of all items": False}
    return {
        what: model.evaluate(test, metrics=["ndcg@10"], exclude_seen=new)[1]
        for what, new in kinds.items()
    }


def _means(qualities: list[list[dict[str, float]]]) -> Any:
    return np.mean([[list(one.values()) for one in both] for both in qualities], axis=0)
