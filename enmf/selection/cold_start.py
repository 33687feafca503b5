"""How models fare on the held-out items and users that had no history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from enmf.interactions import Interactions


def measured(
    model: Any,
    train: Interactions,
    tests: Sequence[Interactions | None],
    exclude: Interactions | None,
    metrics: Sequence[str],
) -> pd.DataFrame | None:
    """`evaluate_cold_start` of each test part. None for a log without attributes."""
    if not train.side.names & {"user_attributes", "item_attributes"}:
        return None
    options = {"exclude": exclude, "metrics": metrics}
    given = [replace(one, side=train.side.updated(one.side)) for one in tests if one is not None]
    return pd.concat([model.evaluate_cold_start(test, **options) for test in given])


def table(by_model: Mapping[str, Sequence[pd.DataFrame | None]]) -> pd.DataFrame:
    """The means over runs, a row for each part and model. Empty if nothing had no history."""
    runs = [
        one.assign(model=name)
        for name, all_runs in by_model.items()
        for one in all_runs
        if one is not None
    ]
    if not runs or set((rows := pd.concat(runs)).index) <= {"the rest"}:
        return pd.DataFrame()
    means = rows.groupby(["part", "model"], sort=False).mean().reset_index()
    means[["users", "items"]] = means[["users", "items"]].round().astype(int)
    return means.sort_values("part", kind="stable", ignore_index=True)
