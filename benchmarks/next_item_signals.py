"""What each of the hybrid's signals adds: the loss when the blend is learned without it."""

from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.harness import markdown
from benchmarks.next_item_tasks import Task, by_date, gowalla, last_row
from enmf.hybrid.scorer import Blended

_SIGNALS = "taste", "recent taste", "followers", "neighbours", "popularity", "trend", "again"

_METHOD = """The change in the test's metric when the blend is learned with one signal held at 0.
One run each, at d = 64; one seed moves a figure by about 1%. A dash is a signal that the log cannot
give.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    tasks = [by_date("Online Retail", 14, data_dir), by_date("Beauty", 90, data_dir)]
    tasks += [last_row("Beauty", data_dir), last_row("ML-1M", data_dir), gowalla(data_dir, 64)]
    table = pd.concat(map(_losses, tasks)).fillna("-")[["All", *_SIGNALS]]
    return f"{markdown(table.reset_index(names='Test'))}\n{_METHOD}"


def _losses(task: Task) -> pd.DataFrame:
    model = task.fitted("enmf-hybrid", dim=64)
    whole = pd.Series(task.scores(model))
    table = pd.DataFrame({"All": whole.map("{:.4f}".format)})
    for label in set(_SIGNALS) & set(model.blend.labels):
        with mock.patch.object(Blended, "values", _without(label)):
            scores = task.scores(task.fitted("enmf-hybrid", dim=64, dropout=model.dropout))
        table[label] = (pd.Series(scores) / whole - 1).map("{:+.1%}".format)
    return table


def _without(label: str) -> Any:
    """A column that is 0 in all examples gets no weight."""
    values = Blended.values
    return lambda self, *wanted: values(self, *wanted) * np.not_equal(self.blend.labels, label)
