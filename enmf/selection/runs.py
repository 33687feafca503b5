"""One run of a comparison: train a model on a split, and measure it."""

import logging
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from enmf.core.recommender import Recommender
from enmf.errors import InputError
from enmf.evaluation.held_out import Evaluation, HeldOut
from enmf.interactions import Interactions
from enmf.selection.recipe import Recipe
from enmf.selection.watching import Watch

logger = logging.getLogger("enmf")


class Parts(NamedTuple):
    """A split. The pairs of `exclude` are neither trained on nor ranked."""

    train: Interactions
    test: Interactions
    exclude: Interactions | None = None


@dataclass
class Run:
    """What a run measured, or why it failed."""

    values: dict[str, float] = field(default_factory=dict)
    per_user: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each user's share of each metric, by user code, for paired tests."""
    seconds: float = float("nan")
    """Of training alone."""
    curve: list[dict[str, float]] = field(default_factory=list)
    error: str = ""


def run_once(
    recipe: Recipe,
    parts: Parts,
    metrics: Sequence[str],
    seed: int = 0,
    *,
    validation: Interactions | None = None,
    checks: int | Set[int] | None = None,
    logdir: Path | None = None,
) -> Run:
    """Train afresh and test. `validation` is only watched, at `checks` epochs, for the curve.

    `seed` is added to the recipe's own. A failure is returned, not raised.
    """

    def watched(model: Recommender) -> HeldOut:
        return model.held_out(validation, metrics=metrics)

    try:
        model = recipe.make(seed=recipe.settings.get("seed", 0) + seed)
        watch = Watch(None if validation is None else watched, checks, logdir)
        model.fit(parts.train, callbacks=[watch], verbose=0)
        seconds = watch.seconds(time.perf_counter())
        result = model.measure(model.held_out(parts.test, parts.exclude, metrics))
    except Exception as error:
        logger.warning("%s failed: %s", recipe.label, describe_failure(error))
        logger.debug("The failure's traceback:", exc_info=True)
        return Run(error=describe_failure(error))
    if logdir is not None:
        writer = tf.summary.create_file_writer(str(logdir))
        with writer.as_default(step=model.epochs_trained):
            for name, value in result.items():
                tf.summary.scalar(f"held_out/{name}", value)
        writer.close()
    return Run(dict(result), _per_user(model, result), seconds, watch.curve)


def describe_failure(error: Exception) -> str:
    line = next(iter(str(error).strip().splitlines()), "")
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line}"


def _per_user(model: Recommender, result: Evaluation) -> pd.DataFrame:
    """Ranking metrics as they are; for "rmse" and "mae", the sums of the user's errors."""
    tables = []
    if hasattr(result, "per_user"):
        tables.append(result.per_user.set_axis(model.data.users.encode(result.per_user.index)))
    if hasattr(result, "errors"):
        errors = pd.DataFrame({"rmse": result.errors**2, "mae": np.abs(result.errors)})
        tables.append(errors.groupby(result.error_users).sum())
    return pd.concat(tables, axis=1)
