"""`enmf.compare`: several models on the same splits."""

import logging
import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from enmf.errors import InputError
from enmf.evaluation import metrics as metric_names
from enmf.evaluation.significance import paired_p_value
from enmf.interactions import Interactions
from enmf.selection.recipe import Recipe
from enmf.selection.runs import Parts, Run, run_once
from enmf.selection.splits import check_counts, hold_out, some_users

logger = logging.getLogger("enmf")

_DEFAULT_RUNS = 3


def compare(
    models: Sequence[Any] | Mapping[str, Any],
    data: Any,
    *,
    metrics: Sequence[str] | None = None,
    runs: int | None = None,
    reference: str | None = None,
    users: int | None = None,
    seed: int = 0,
    logdir: str | os.PathLike[str] | None = None,
    on_run: Callable[[str, Run], Any] | None = None,
) -> pd.DataFrame:
    """Train and test each model on the same splits, with a new seed in each run.

    Args:
        models: Names, `module:Class`, classes or models (which are copied, not trained); or a
            dict of them by label.
        data: A log, which is split anew for each run; or `(train, test)`; or
            `(train, test, exclude)`, where `exclude` is not ranked; or a list of such splits.
        metrics: By default the rating metrics if all models predict ratings, else the ranking ones.
        runs: By default 3, or one for each of a list of splits.
        reference: The label that the others are tested against; by default each metric's best.
        users: Test a fixed sample of at most so many users.
        logdir: For TensorBoard: each run's loss curve and results.
        on_run: Called with the model's label and the result, after each run.

    Returns:
        A row for each model and metric: `model`, `metric`, `mean`, `std` (over runs), `runs`,
        `p_value` (paired over users) against `reference`, the median `seconds` of training, and
        the `error` of a model that failed.

    >>> from enmf.interactions import demo
    >>> table = compare(["mostpopular", "enmf-ls"], demo(), metrics=["ndcg@10"], runs=1)
    >>> table["reference"].tolist()
    ['enmf-ls', 'enmf-ls']
    """
    check_counts(1, runs=runs, users=users)
    check_counts(0, seed=seed)
    recipes = _recipes(models)
    if reference is not None and reference not in recipes:
        raise InputError(f"reference must be one of {', '.join(recipes)}, not {reference!r}")
    ranks = any(recipe.kind.task == "ranking" for recipe in recipes.values())
    names = metric_names.checked(metrics, "ranking" if ranks else "rating")

    results: dict[str, list[Run]] = {label: [] for label in recipes}
    for number, parts in enumerate(_splits(data, names, runs, seed)):
        parts = parts._replace(test=some_users(parts.test, users, seed))
        for label, recipe in recipes.items():
            if any(run.error for run in results[label]):
                continue
            logger.info("Run %d of %s", number + 1, label)
            folder = None if logdir is None else Path(logdir, folder_name(label), f"run-{number}")
            results[label].append(run_once(recipe, parts, names, seed + number, logdir=folder))
            if on_run is not None:
                on_run(label, results[label][-1])
    return summarize(results, names, None if reference is None else [reference])


def summarize(
    results: Mapping[str, Sequence[Run]],
    metrics: Sequence[str],
    references: Collection[str] | None = None,
) -> pd.DataFrame:
    """`compare`'s table. Each model is tested against the best of `references`, or of all.

    A model with a failed run has no values: the mean of its other runs would flatter it.
    """
    errors = {
        label: next((r.error for r in runs if r.error), "") for label, runs in results.items()
    }
    good = {label: [] if errors[label] else runs for label, runs in results.items()}
    values = {
        label: pd.DataFrame([run.values for run in runs], columns=list(metrics), dtype=float)
        for label, runs in good.items()
    }
    rivals = [
        label for label in good if good[label] and (references is None or label in references)
    ]
    means = pd.DataFrame({label: values[label].mean() for label in rivals}, index=list(metrics))
    rows = []
    for label, runs in good.items():
        for metric in metrics:
            sign = 1 if metric_names.higher_is_better(metric) else -1
            best = (sign * means.loc[metric]).idxmax() if rivals else ""
            rows.append({
                "model": label,
                "metric": metric,
                "mean": values[label][metric].mean(),
                "std": values[label][metric].std(),
                "runs": len(runs),
                "p_value": _p_value(runs, good[best] if best and best != label else [], metric),
                "reference": best,
                "seconds": pd.Series([run.seconds for run in runs], dtype=float).median(),
                "error": errors[label],
            })  # fmt: skip
    return pd.DataFrame(rows)


def folder_name(label: str) -> str:
    """A label as one component of a path."""
    return quote(label, safe="+=,()").replace("..", "%2E%2E")


def _p_value(runs: Sequence[Run], rival: Sequence[Run], metric: str) -> float:
    shared = min(len(runs), len(rival))
    if not shared or metric not in runs[0].per_user:
        return math.nan
    ours, theirs = ([run.per_user[metric] for run in side[:shared]] for side in (runs, rival))
    return paired_p_value(ours, theirs)


def _recipes(models: Any) -> dict[str, Recipe]:
    if isinstance(models, Mapping):
        recipes = {str(label): Recipe.of(model) for label, model in models.items()}
    else:
        listed = list(map(Recipe.of, models if isinstance(models, list | tuple) else [models]))
        recipes = {recipe.label: recipe for recipe in listed}
        if len(recipes) < len(listed):
            raise InputError("two models have the same name: pass a dict of models by label")
    if not recipes:
        raise InputError("there are no models to compare")
    return recipes


def _splits(data: Any, metrics: Sequence[str], runs: int | None, seed: int) -> Iterator[Parts]:
    if isinstance(data, list) and data and all(isinstance(split, tuple) for split in data):
        if runs not in (None, len(data)):
            raise InputError(f"runs is {runs}, but there are {len(data)} splits, one for each run")
        yield from [_parts(split) for split in data]
    elif isinstance(data, tuple | list):
        yield from [_parts(data)] * (runs or _DEFAULT_RUNS)
    else:
        log = Interactions.coerce(data)
        for number in range(runs or _DEFAULT_RUNS):
            yield Parts(*hold_out(log, metrics[0], seed + number))


def _parts(split: Sequence[Any]) -> Parts:
    if len(split) not in (2, 3):
        raise InputError("a split is (train, test) or (train, test, exclude)")
    train, test, exclude = (*split, None)[:3]
    exclude = None if exclude is None else Interactions.coerce(exclude)
    return Parts(Interactions.coerce(train), Interactions.coerce(test), exclude)
