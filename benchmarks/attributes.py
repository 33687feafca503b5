"""What attributes give for items and users without a history, and what they cost."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import enmf
from benchmarks import attributes_tasks as tasks
from benchmarks.harness import markdown, median_seconds, seconds
from benchmarks.scale import peak_memory
from data import catalogue
from enmf.interactions import Interactions, Side, generate

_SEEDS, _SEEDS_BY_DATE = 3, 6
_ITEMS, _USERS, _ROWS, _WORDS = 200_000, 100_000, 3_000_000, 30_000

_HIDDEN = f"""Every fifth item is hidden from training, and only those are ranked, for every user
with a history who chose one. The mean of {_SEEDS} seeds, with their range.
"""
_BY_DATE = f"""NDCG@10 of items that are new to the user, as the mean of {_SEEDS_BY_DATE} seeds
± its standard error. The table of attributes has every item of the log, also those that first sell
in the tested period. Hits are those of such items in the top 10.
"""
_PEOPLE = """Every fifth user is hidden from training. NDCG@10 over all their rows, or the RMSE of
`userreg-bayes`. Without attributes they get what is popular now, or the items' biases.
"""
_RATINGS = """`userreg-bayes` with no settings, trained on `u1.base` and tested on `u1.test`. With
times, a prediction is told when the rating was given.
"""
_COSTS = f"""Training is `fit` and the making of the `Ranker`. The large log is generated: {_ROWS:,}
rows, and titles of 8 random words for {_ITEMS:,} items, a tenth of which are hidden. It is run
once, in a process of its own, whose peak is the memory.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    parts = hidden_items, by_date, new_users, ratings, costs
    return "\n".join(part(data_dir) for part in parts)


def hidden_items(data_dir: Path) -> str:
    rows = []
    for name in tasks.NAMES:
        train, test, table = tasks.hidden_items(name, data_dir)
        models = (_fitted(train, table, seed=seed) for seed in range(_SEEDS))
        found = pd.Series([_part(model, test, "new items", "ndcg@20") for model in models])
        spread = f"({found.min():.4f} to {found.max():.4f})"
        rows.append({"Data": name, "NDCG@20 of new items": f"{found.mean():.4f} {spread}"})
    return f"{markdown(pd.DataFrame(rows))}\n{_HIDDEN}"


def by_date(data_dir: Path) -> str:
    rows = []
    for name, days in tasks.DAYS.items():
        log, table = tasks.described(name, data_dir)
        [(train, test)] = log.backtest(1, f"{days}d")
        train, row = train.without_idle_ids(), {"Data": f"{name}, last {days} days"}
        for label, one in {"None": None, "Shuffled": tasks.shuffled(table), "Real": table}.items():
            models = [_fitted(train, one, seed=seed) for seed in range(_SEEDS_BY_DATE)]
            found = pd.Series([model.evaluate(test, metrics=["ndcg@10"])[1] for model in models])
            row[label] = f"{found.mean():.4f} ± {found.sem():.4f}"
        hits = np.mean([_hits_of_new_items(model, train, test) for model in models])
        rows.append(row | {"Hits of new items": f"{hits:.0f}"})
    return f"{markdown(pd.DataFrame(rows))}\n{_BY_DATE}"


def new_users(data_dir: Path) -> str:
    rows = []
    for name in "ml-100k", "ml-1m":
        train, test = tasks.without_a_fifth(catalogue.load(name, data_dir), "user")
        row, blind = {"Data": name}, replace(test, side=Side())
        for label, metric in ("enmf-hybrid", "ndcg@10"), ("userreg-bayes", "rmse"):
            model = _fitted(train, None, label)
            told, untold = (_part(model, one, "new users", metric) for one in (test, blind))
            row |= {
                f"{metric} with attributes": f"{told:.4f}",
                f"{metric} without": f"{untold:.4f}",
            }
        untimed = replace(train, times=None)
        popular = _part(_fitted(untimed, None, "mostpopular"), test, "new users", "ndcg@10")
        rows.append(row | {"ndcg@10 of the all-time list": f"{popular:.4f}"})
    return f"{markdown(pd.DataFrame(rows))}\n{_PEOPLE}"


def ratings(data_dir: Path) -> str:
    side = catalogue.load("ml-100k", data_dir).side
    train, test = (Interactions.read(data_dir / f"ml-100k/u1.{end}") for end in ("base", "test"))
    rows = []
    for attributes in False, True:
        model = _fitted(replace(train, side=side), None, "userreg-bayes", attributes=attributes)
        untimed, timed = (
            f"{model.evaluate(one, metrics=['rmse'])[1]:.4f}"
            for one in (test.to_frame().drop(columns="time"), test)
        )
        rows.append({"Attributes": attributes, "RMSE": untimed, "RMSE with times": timed})
    return f"{markdown(pd.DataFrame(rows))}\n{_RATINGS}"


def costs(data_dir: Path) -> str:
    rows = {}
    for name in tasks.NAMES[:2]:
        train, _, table = tasks.hidden_items(name, data_dir)
        both = (median_seconds(partial(_fitted, train, one), 3) for one in (None, table))
        rows[f"Training on {name}"] = [f"{took:.3g} s" for took in both]
    large = []
    for titles in False, True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            large.append(pool.submit(large_catalogue, titles).result())
    rows["Training on the large log"] = large
    table = pd.DataFrame(rows, ["Without attributes", "With"]).T.reset_index(names="Work")
    return f"{markdown(table)}\n{_COSTS}\n{rules()}"


def large_catalogue(titles: bool) -> str:
    _fitted(generate(2000, 1000, 50_000), None, dim=64)  # Loads the kernels.
    log, rng = generate(_USERS, _ITEMS, _ROWS), np.random.default_rng(0)
    words = (rng.pareto(0.3, (len(log.items), 8)) % _WORDS).astype(int)
    table = pd.DataFrame(
        {"item": log.items.ids, "title": [f"w{' w'.join(map(str, one))}" for one in words]}
    )
    train = log.take(log.item_codes % 10 > 0).without_idle_ids()
    took = seconds(partial(_fitted, train, table if titles else None))
    return f"{took:.3g} s, {peak_memory() / 1e9:.2f} GB"


def rules() -> str:
    log, rng = generate(20_000, 40_000, 1_000_000), np.random.default_rng(0)
    sizes = {"kind": 20, "brand": 500, "price": 100}
    table = pd.DataFrame(
        {name: rng.integers(size, size=len(log.items)) for name, size in sizes.items()}
    )
    table = table.astype({"kind": str, "brand": str}).assign(item=log.items.ids)
    table = table.astype({"kind": "category", "brand": "category"})
    calls: list[dict[str, Any]] = [{}, {"where": {"kind": ["1", "2"]}}]
    calls += [
        {"where": {"price": {"max": 20}}},
        {"max_per": {"brand": 2}},
        {"max_per": {"kind": 1}},
    ]
    users, rows = log.users.ids[:300].tolist(), {}
    for name in "enmf-ls", "enmf-hybrid":
        model = _fitted(log, table, name, dim=64)
        each = [partial(_each, model, users, call) for call in calls]
        rows[name] = [f"{median_seconds(one, 3) / len(users) * 1e3:.2f} ms" for one in each]
    found = pd.DataFrame(rows, [f"`{call or 'plain'}`" for call in calls])
    method = "One user's top 10 of 40,000 items, on a generated log of a million rows.\n"
    return f"{markdown(found.reset_index(names='Call'))}\n{method}"


def _each(model: Any, users: list[Any], options: dict[str, Any]) -> None:
    for user in users:
        model.recommend(user, **options)


def _fitted(log: Interactions, items: Any, name: str = "enmf-hybrid", **settings: Any) -> Any:
    model = enmf.create(name, **settings)
    model.fit(log.with_side(item_attributes=items), verbose=0)
    model.ranker()
    return model


def _part(model: Any, test: Interactions, part: str, metric: str) -> float:
    return float(model.evaluate_cold_start(test, metrics=[metric]).loc[part, metric])


def _hits_of_new_items(model: Any, train: Interactions, test: Interactions) -> int:
    bought = test.take(test.liked) if test.liked is not None else test
    pairs = bought.to_frame()[["user", "item"]]
    hits = model.recommend(pairs["user"].unique(), on_unknown="skip").merge(pairs)
    return int(np.count_nonzero(train.items.encode(hits["item"]) < 0))
