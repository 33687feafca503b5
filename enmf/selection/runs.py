"""One run of a comparison: train a model on a split, and measure it."""

import logging
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from enmf.core.recommender import Recommender
from enmf.errors import InputError
from enmf.evaluation.held_out import Evaluation, HeldOut
from enmf.evaluation.intervals import Estimate
from enmf.evaluation.metrics import OF_ERRORS
from enmf.interactions import Interactions
from enmf.selection import cold_start, samples
from enmf.selection.recipe import Recipe
from enmf.selection.watching import Watch

logger = logging.getLogger("enmf")


class Parts(NamedTuple):
    """A split. The pairs of `exclude` are neither trained on nor ranked."""

    train: Interactions
    test: Interactions
    exclude: Interactions | None = None
    first_timers: Interactions | None = None
    """The held-out rows of users without a history, if those are not in `test`."""

    def cold_start(self, model: Recommender, metrics: Sequence[str]) -> pd.DataFrame | None:
        tests = self.test, self.first_timers
        return cold_start.measured(model, self.train, tests, self.exclude, metrics)


@dataclass
class Run:
    """What a run measured, or why it failed."""

    values: dict[str, float] = field(default_factory=dict)
    per_user: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each user's share of each metric, by code in the test data, for paired tests."""
    seconds: float = float("nan")
    """Of training alone."""
    curve: list[dict[str, float]] = field(default_factory=list)
    error: str = ""
    lists: samples.Lists | None = None
    cold_start: pd.DataFrame | None = None

    @classmethod
    def of(cls, model: Recommender, result: Evaluation, test: Interactions) -> Run:
        """Ranking metrics stay as they are; errors are summed for each user, and counted."""
        codes = np.append(test.users.codes_of(model.data.users), -1)  # Unknown users count as one.
        tables = []
        if hasattr(result, "per_user"):
            tables.append(result.per_user.set_axis(test.users.encode(result.per_user.index)))
        if hasattr(result, "errors"):
            errors = {"rmse": result.errors**2, "mae": np.abs(result.errors), "ratings": 1}
            tables.append(pd.DataFrame(errors).groupby(codes[result.error_users]).sum())
        return cls(dict(result), pd.concat(tables, axis=1))

    def estimate(self, metric: str) -> Estimate:
        if metric not in self.per_user:  # Coverage is no mean over users.
            return Estimate(self.values[metric], pd.Series(dtype=float))
        counts = self.per_user["ratings"].dropna() if metric in OF_ERRORS else None
        mean = Estimate.of_mean(self.per_user[metric].dropna(), counts)
        return mean.root() if metric == "rmse" else mean


def run_once(
    recipe: Recipe,
    parts: Parts,
    metrics: Sequence[str],
    seed: int = 0,
    *,
    validation: Interactions | None = None,
    checks: int | Set[int] | None = None,
    logdir: Path | None = None,
    exclude_seen: bool = True,
    people: list[samples.Person] | None = None,
    by_part: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Run:
    """Train afresh and test. `validation` is only watched, at `checks` epochs, for the curve.

    `seed` is added to the recipe's own. With `people`, the lists are described too, and with
    `by_part` new items and new users are measured apart. A failure is returned, not raised.
    """

    def watched(model: Recommender) -> HeldOut:
        return model.held_out(validation, metrics=metrics)

    try:
        model = recipe.make(seed=recipe.settings.get("seed", 0) + seed)
        watch = Watch(None if validation is None else watched, checks, logdir)
        model.fit(parts.train, callbacks=[watch, *callbacks], verbose=0)
        seconds = watch.seconds(time.perf_counter())
        held_out = model.held_out(parts.test, parts.exclude, metrics, exclude_seen=exclude_seen)
        run = Run.of(model, model.measure(held_out), parts.test)
        if by_part:
            run.cold_start = parts.cold_start(model, metrics)
        if people is not None:
            options = {"exclude_seen": exclude_seen, "exclude": parts.exclude}
            run.lists = samples.lists_of(model, parts.test, people, **options)
    except Exception as error:
        logger.warning("%s failed: %s", recipe.label, describe_failure(error))
        logger.debug("The failure's traceback:", exc_info=True)
        return Run(error=describe_failure(error))
    if logdir is not None:
        writer = tf.summary.create_file_writer(str(logdir))
        with writer.as_default(step=model.epochs_trained):
            for name, value in run.values.items():
                tf.summary.scalar(f"held_out/{name}", value)
        writer.close()
    return replace(run, seconds=seconds, curve=watch.curve)


def describe_failure(error: Exception) -> str:
    line = next(iter(str(error).strip().splitlines()), "")
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line}"
