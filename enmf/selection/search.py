"""`enmf.tune`: a search for a model's settings, on validation data."""

import logging
import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution
from optuna.trial import TrialState

from enmf import hparams
from enmf.core.settings import Search
from enmf.errors import InputError
from enmf.evaluation import metrics
from enmf.interactions import Interactions
from enmf.interactions.holdout import hold_out
from enmf.selection import study as studies
from enmf.selection.recipe import Recipe
from enmf.selection.runs import Parts, run_once
from enmf.selection.splits import check_counts, sealed, some_users, usable
from enmf.selection.trials import Outcome, Trials
from enmf.support.fingerprint import fingerprint

logger = logging.getLogger("enmf")

_DEFAULT_METRIC = {"ranking": "ndcg@10", "rating": "rmse"}
_CONFIDENCE = 0.9  # Of a two-sided interval: a one-sided test at 5%.
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(frozen=True)
class SearchResult:
    """The best trial of a search, and the record of all."""

    settings: dict[str, Any]
    """The fixed and the chosen settings, `epochs` among them, for `enmf.create(name, **...)`."""
    metric: str
    value: float
    """On the validation data. It was chosen for being the best, so test data will give less."""
    trials: pd.DataFrame = field(repr=False)
    """A row a trial: trial, state, value, the settings, seconds, note. Trial 0 is the defaults."""
    curve: dict[int, float] = field(repr=False)
    """The best trial's metric at each validated epoch."""

    @property
    def hparams(self) -> str:
        """`settings` as `enmf train --hparams=` takes them."""
        return hparams.format(self.settings)


def tune(
    model: Any,
    train: Any,
    validation: Any = None,
    *,
    metric: str | None = None,
    holdout: str = "auto",
    exclude_seen: bool = True,
    trials: int = 30,
    timeout: float | None = None,
    settings: Mapping[str, Any] | None = None,
    space: Mapping[str, Search] | None = None,
    max_epochs: int | None = None,
    checks: int | None = None,
    users: int | None = 10_000,
    seed: int = 0,
    storage: str | os.PathLike[str] | None = None,
    logdir: str | os.PathLike[str] | None = None,
    on_trial: Callable[[dict[str, Any]], Any] | None = None,
) -> SearchResult:
    """Search the ranges that a model declares, starting from its defaults.

    Args:
        model: A name, `module:Class`, a class, or a model whose given settings stay fixed.
        train, validation: Without `validation`, a part of `train` is held out, and the defaults
            are kept unless a trial clearly beats them. Keep your test data out of both.
        metric: By default "ndcg@10", or "rmse" for a rating model.
        holdout: The kind of that part: "auto", "period", "basket", "last" or "random".
        exclude_seen: False tunes lists that may repeat a user's items.
        trials: In all, counting those of a resumed search.
        timeout: Seconds after which this call starts no further trial.
        settings: Fixed, and so not searched. Fixing `epochs` turns off early stopping.
        space: Adds or replaces ranges: `{"dim": [32, 64], "dropout": enmf.Range(0.1, 0.6)}`.
        max_epochs: The most that a trial may train; by default the model's own number.
        checks: At how many epochs a trial is validated: 8, or 24 for "rmse" and "mae".
        users: A ranking metric is measured on a fixed sample of at most so many; None for all.
        storage: A file that keeps the trials, and resumes from them. By default in `logdir`.
        logdir: For TensorBoard: each trial's curves, and the HParams table.
        on_trial: Called with each new row of `trials`.

    >>> from enmf.interactions import demo
    >>> best = tune("enmf-ls", demo(), settings={"dim": 8}, trials=3)
    >>> best.settings["dim"], len(best.trials)
    (8, 3)
    """
    check_counts(1, trials=trials or 0, max_epochs=max_epochs, checks=checks, users=users)
    check_counts(0, seed=seed)
    if timeout is not None and not timeout > 0:
        raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    deadline = time.monotonic() + (timeout or math.inf)
    recipe = Recipe.of(model).with_settings(settings or {})
    ranges = _ranges(recipe, space or {})
    (metric,) = metrics.checked(metric or _DEFAULT_METRIC[recipe.kind.task], recipe.kind.task)
    of_errors = metric in metrics.OF_ERRORS

    train = Interactions.coerce(train)
    if own_validation := validation is None:
        split = hold_out(train, holdout, seed=seed, ratings=recipe.kind.task == "rating")
        train, validation, holdout, *_ = usable(sealed(split, "Validation data", recipe.kind.task))
    validation = some_users(train.alike(validation), None if of_errors else users, seed)
    folder = None if logdir is None else Path(logdir)
    checks = checks or (24 if of_errors else 8)
    tried = recipe if "holdout" in ranges else recipe.with_holdout(holdout)
    runner = Trials(
        tried, train, validation, metric, list(ranges), max_epochs, checks, folder, exclude_seen
    )
    if max_epochs is not None and not runner.picks_epoch:
        raise InputError("max_epochs has no use when epochs is fixed or has a range")

    path = Path(storage) if storage is not None else folder and folder / "search.db"
    about = _identity(runner, ranges) if path else {}
    with studies.opened(path, metrics.higher_is_better(metric), about) as study:
        for number in range(len(studies.finished(study)), trials if ranges else 1):
            outcome = _next_trial(study, runner, ranges, number, seed)
            logger.info("Trial %d of %d: %s", number + 1, trials, _describe(outcome, metric))
            if on_trial is not None:
                on_trial(_row(number, outcome))
            if time.monotonic() > deadline:
                break
        outcomes = [Outcome(**trial.user_attrs["outcome"]) for trial in studies.finished(study)]
    best = _result(recipe, metric, outcomes)
    return _confirmed(best, recipe, runner, outcomes[0]) if own_validation else best


def _confirmed(best: SearchResult, recipe: Recipe, runner: Trials, first: Outcome) -> SearchResult:
    """The best trial if it beats the defaults by more than noise, and else the defaults."""
    config = recipe.make().get_config()
    usual = {name: config[name] for name in best.settings} | dict(recipe.settings)
    usual |= {"epochs": runner.max_epochs} if runner.max_epochs else {}
    if first.value is None or usual == best.settings:
        return best
    parts, metric = Parts(runner.train, runner.validation), best.metric
    ours, theirs = (
        run_once(
            runner.recipe.with_settings(one), parts, [metric], exclude_seen=runner.exclude_seen
        )
        for one in (best.settings, usual)
    )
    if ours.error or theirs.error:
        return best
    lead = ours.estimate(metric) - theirs.estimate(metric)
    gain = lead.value if metrics.higher_is_better(metric) else -lead.value
    if not gain <= lead.margin(_CONFIDENCE):  # Coverage has no margin.
        return best
    logger.info("No trial beats the defaults by more than noise, so they are kept")
    return replace(best, settings=usual, value=theirs.values[metric], curve=_curve(first))


def _ranges(recipe: Recipe, space: Mapping[str, Search]) -> dict[str, BaseDistribution]:
    declared = recipe.kind.declared
    recipe.kind.check_settings({name: None for name in space if name not in declared})
    if both := [name for name in space if name in recipe.settings]:
        raise InputError(f"{', '.join(both)} cannot be both fixed and searched")
    return {
        name: studies.distribution(declared[name], search)
        for name, search in {**recipe.kind.search_space(), **space}.items()
        if name not in recipe.settings
    }


def _identity(runner: Trials, ranges: Mapping[str, BaseDistribution]) -> dict[str, Any]:
    """What makes two trials' values comparable."""
    optimizer = runner.recipe.optimizer
    return {
        "model": runner.recipe.path,
        "fixed settings": dict(runner.recipe.settings),
        "optimizer": optimizer and fingerprint(optimizer.get_config() | {"name": type(optimizer)}),
        "training data": runner.train.checksum(),
        "validation data": runner.validation.checksum(),
        "metric": runner.metric + ("" if runner.exclude_seen else " with repeats"),
        "ranges": {name: repr(one) for name, one in ranges.items()},
        "max_epochs": runner.max_epochs,
    }


def _next_trial(
    study: optuna.Study, runner: Trials, ranges: dict[str, BaseDistribution], number: int, seed: int
) -> Outcome:
    if number > 0:
        trial, proposed = studies.propose(study, ranges, seed)
        outcome = runner.run(number, proposed, trial)
        trial.set_user_attr("outcome", asdict(outcome))
        value = outcome.value if outcome.state == "complete" else None
        study.tell(trial, value, _STATES[outcome.state])
        return outcome
    # Defaults may be derived from the data, so the study learns of them only afterwards.
    outcome = runner.run(number, {}, None)
    known = {n: v for n, v in outcome.settings.items() if n in ranges}
    known = {n: v for n, v in known.items() if studies.covers(ranges[n], v)}
    study.add_trial(
        optuna.trial.create_trial(
            state=_STATES[outcome.state],
            value=outcome.value,
            params=known,
            distributions={name: ranges[name] for name in known},
            intermediate_values=outcome.curve,
            user_attrs={"outcome": asdict(outcome)},
        )
    )
    return outcome


def _describe(outcome: Outcome, metric: str) -> str:
    result = outcome.note if outcome.value is None else f"{metric} {outcome.value:.4f}"
    return f"{outcome.state}, {result}, with {hparams.format(outcome.settings) or 'the defaults'}"


def _row(number: int, outcome: Outcome) -> dict[str, Any]:
    first = {"trial": number, "state": outcome.state, "value": outcome.value}
    return first | outcome.settings | {"seconds": outcome.seconds, "note": outcome.note}


def _result(recipe: Recipe, metric: str, outcomes: list[Outcome]) -> SearchResult:
    scored = [(one.value, one) for one in outcomes if one.value is not None]
    if not scored:
        raise InputError(f"every trial of {recipe.label} failed; the first: {outcomes[0].note}")
    pick = max if metrics.higher_is_better(metric) else min
    value, best = pick(scored, key=lambda pair: pair[0])
    table = pd.DataFrame([_row(number, one) for number, one in enumerate(outcomes)])
    table = table[[*table.columns.drop(["seconds", "note"]), "seconds", "note"]]
    return SearchResult({**recipe.settings, **best.settings}, metric, value, table, _curve(best))


def _curve(outcome: Outcome) -> dict[int, float]:
    return {int(epoch): value for epoch, value in outcome.curve.items()}  # Stored keys are text.
