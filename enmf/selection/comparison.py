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
from enmf.interactions.holdout import hold_out, hold_outs
from enmf.selection import cold_start, samples
from enmf.selection.page import write_page
from enmf.selection.recipe import Recipe
from enmf.selection.runs import Parts, Run, run_once
from enmf.selection.splits import check_counts, sealed, some_users, usable
from enmf.selection.standings import ALL_ITEMS, NEW_ITEMS, RATINGS, Standings
from enmf.selection.watching import new_folder

logger = logging.getLogger("enmf")

_DEFAULT_RUNS = 3
_Round = tuple[Parts, str, str]  # A run's split, its kind of hold-out, and words for that.


def compare(
    models: Sequence[Any] | Mapping[str, Any],
    data: Any,
    *,
    metrics: Sequence[str] | None = None,
    holdout: str = "auto",
    periods: int = 1,
    test_from: Any = None,
    exclude_seen: bool = True,
    runs: int | None = None,
    reference: str | None = None,
    users: int | None = None,
    seed: int = 0,
    logdir: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    item_names: Mapping[Any, str] | None = None,
    on_run: Callable[[str, Run], Any] | None = None,
) -> pd.DataFrame:
    """Train and test each model on the same splits, with a new seed in each run.

    Args:
        models: Names, `module:Class`, classes or models (which are copied, not trained); or a
            dict of them by label.
        data: A log, of which a part is held out; or `(train, test)`; or
            `(train, test, exclude)`, where `exclude` is not ranked; or a list of such splits.
        metrics: By default the rating metrics if all models predict ratings, else the ranking ones.
        holdout, periods, test_from: What is held out of a log; see `holdout.hold_outs`.
        exclude_seen: False compares lists that may repeat a user's items.
        runs: On each period. By default 3, or 1 with several periods or a list of splits.
        reference: The label that the others are tested against; by default each metric's best.
        users: Test a fixed sample of at most so many users.
        logdir: For TensorBoard: each run's loss curve and results.
        report: An HTML file for the results, in which `item_names` stand for the items' IDs.
        on_run: Called with the model's label and the result, after each run.

    Returns:
        A row for each model and metric: `model`, `metric`, `mean`, `margin` (of the 95% interval
        over users), `std` (over runs), `runs`; against `reference`, the `p_value` (paired over
        users), the `lead` and the `lead_margin`; the median `seconds` of training, and the `error`
        of a model that failed. For a log with attributes, `attrs["cold_start"]` has the records of
        `evaluate_cold_start`, as means over the runs.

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
    task = "ranking" if ranks else "rating"
    names = metric_names.checked(metrics, task)

    of_lists = any(name not in metric_names.OF_ERRORS for name in names)
    standings = Standings(
        (NEW_ITEMS if exclude_seen else ALL_ITEMS) if of_lists else RATINGS, names
    )
    if not isinstance(data, tuple | list):
        log, options = Interactions.coerce(data), {"periods": periods, "test_from": test_from}
        rounds = _held_out(log, holdout, runs, seed, task, **options)
    elif periods != 1 or test_from is not None:
        raise InputError("periods and test_from have no use when the data is already split")
    else:
        rounds = _given(data, holdout, runs)

    for number, (parts, kind, words) in enumerate(rounds):
        parts = parts._replace(test=some_users(parts.test, users, seed))
        people = samples.people(parts.train, parts.test) if report and of_lists else None
        standings.people = people or []
        for label, recipe in recipes.items():
            if any(run.error for run in standings.runs(label)):
                continue
            logger.info("Run %d of %s", number + 1, label)
            folder = (
                new_folder(Path(logdir, folder_name(label), f"run-{number}")) if logdir else None
            )
            run = run_once(
                recipe.with_holdout(kind),
                parts,
                names,
                seed + number,
                logdir=folder,
                exclude_seen=exclude_seen,
                people=people,
                by_part=True,
            )
            standings.add(words, label, run)
            if on_run is not None:
                on_run(label, run)

    results = {label: standings.runs(label) for label in recipes}
    table = summarize(results, names, None if reference is None else [reference])
    if report is not None:
        failures = table[table["error"] != ""].drop_duplicates("model").itertuples()
        notes = [f"{one.model} failed: {one.error}" for one in failures]
        write_page(report, "A comparison of models", notes, [standings], item_names)
    table = _with_margins(table, standings)
    table.attrs["held_out"] = list(standings.periods)
    by_model = {label: [run.cold_start for run in runs] for label, runs in results.items()}
    table.attrs["cold_start"] = cold_start.table(by_model).to_dict("records")
    return table


def _with_margins(table: pd.DataFrame, standings: Standings) -> pd.DataFrame:
    table.insert(table.columns.get_loc("mean") + 1, "margin", math.nan)
    for name in ("lead_margin", "lead"):
        table.insert(table.columns.get_loc("reference") + 1, name, math.nan)
    for row in table[table["error"] == ""].itertuples():
        ours = standings.estimate(row.model, row.metric)
        table.loc[row.Index, "margin"] = ours.margin()
        if row.reference not in ("", row.model):
            theirs = standings.estimate(row.reference, row.metric)
            lead = ours - theirs if metric_names.higher_is_better(row.metric) else theirs - ours
            table.loc[row.Index, ["lead", "lead_margin"]] = lead.value, lead.margin()
    return table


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


def _given(data: Sequence[Any], kind: str, runs: int | None) -> Iterator[_Round]:
    if isinstance(data, list) and data and all(isinstance(split, tuple) for split in data):
        if runs not in (None, len(data)):
            raise InputError(f"runs is {runs}, but there are {len(data)} splits, one for each run")
        yield from [(_parts(one), kind, f"split {number}") for number, one in enumerate(data, 1)]
    else:
        yield from [(_parts(data), kind, "the given test data")] * (runs or _DEFAULT_RUNS)


def _held_out(
    log: Interactions, by: str, runs: int | None, seed: int, task: str, **options: Any
) -> Iterator[_Round]:
    """Each period for every run in turn. A random part is drawn anew for each run."""
    ratings = task == "rating"
    for first in hold_outs(log, by, seed=seed, ratings=ratings, **options):
        split = usable(sealed(first, "Test data", task))
        for run in range(runs or (_DEFAULT_RUNS if options["periods"] == 1 else 1)):
            if run and (first.kind == "random" or log.times is None):
                split = sealed(
                    hold_out(log, by, seed=seed + run, ratings=ratings), "Test data", task
                )
            yield Parts(split.train, split.test, None, split.first_timers), first.kind, first.words


def _parts(split: Sequence[Any]) -> Parts:
    if len(split) not in (2, 3):
        raise InputError("a split is (train, test) or (train, test, exclude)")
    train, test, exclude = (*split, None)[:3]
    log = Interactions.coerce(train)
    return Parts(log, log.alike(test), None if exclude is None else log.alike(exclude))
