"""The Optuna study behind a search: its file, its ranges and its proposals."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import sqlalchemy
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from enmf.core.settings import Range, Search, Setting
from enmf.errors import InputError

_RANDOM_TRIALS = 6
_UNPRUNED_TRIALS = 4
_STEP = 0.12  # Of a range.


@contextlib.contextmanager
def opened(path: Path | None, maximize: bool, about: Mapping[str, Any]) -> Iterator[optuna.Study]:
    """A quiet study, new or resumed. `about` is what must be the same for it to be resumed."""
    verbosity = optuna.logging.get_verbosity()
    with contextlib.ExitStack() as stack:
        stack.callback(optuna.logging.set_verbosity, verbosity)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            storage=None if path is None else _storage(path, stack),
            study_name="enmf",
            direction="maximize" if maximize else "minimize",
            pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS),
            load_if_exists=True,
        )
        stored = study.user_attrs.get("about", about) if finished(study) else about
        if changed := [name for name in about if stored.get(name) != about[name]]:
            raise InputError(
                f"{path} holds a search that differs in its {', '.join(changed)}: "
                "give another place, or delete that file to start afresh"
            )
        study.set_user_attr("about", dict(about))
        yield study


def _storage(path: Path, stack: contextlib.ExitStack) -> optuna.storages.RDBStorage:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        url = sqlalchemy.URL.create("sqlite", database=str(path))
        storage = optuna.storages.RDBStorage(url.render_as_string())
    except (OSError, sqlalchemy.exc.DatabaseError) as error:
        raise InputError(
            f"cannot keep a search in {path}: {getattr(error, 'orig', error)}"
        ) from None
    stack.callback(storage.engine.dispose)
    return storage


def finished(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    """The trials that ended, well or not. One that was killed is not among them."""
    return [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]


def distribution(declared: Setting, search: Search) -> BaseDistribution:
    """What to draw a setting from, after checking that the model accepts its ends or values."""
    try:
        if isinstance(search, Range):
            low, high = declared.checked(search.low), declared.checked(search.high)
            kind = IntDistribution if declared.kind is int else FloatDistribution
            return kind(low, high, log=search.log)
        return CategoricalDistribution([declared.checked(value) for value in search])
    except (ValueError, TypeError) as error:
        raise InputError(f"cannot search {declared.name} over {search!r}: {error}") from None


def covers(drawn_from: Any, value: Any) -> bool:
    if isinstance(drawn_from, CategoricalDistribution):
        return value in drawn_from.choices
    return value is not None and drawn_from.low <= value <= drawn_from.high


def propose(
    study: optuna.Study, space: dict[str, BaseDistribution], seed: int
) -> tuple[optuna.Trial, dict[str, Any]]:
    """The next trial and its settings. Seeded by its place, so resuming changes no proposal.

    Every second trial is a step from the best so far. Defaults are seldom far off, and TPE alone
    would spend a short search on the ends of the ranges.
    """
    earlier = finished(study)
    rng = np.random.default_rng([seed, len(earlier)])
    if len(earlier) % 2 and any(one.state == optuna.trial.TrialState.COMPLETE for one in earlier):
        study.enqueue_trial({n: _near(v, space[n], rng) for n, v in study.best_params.items()})
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study.sampler = optuna.samplers.TPESampler(
            seed=int(rng.integers(2**31)), n_startup_trials=_RANDOM_TRIALS, multivariate=True
        )
    trial = study.ask(space)
    # Three digits are as good, and can be read and typed.
    rounded = {n: float(f"{v:.3g}") for n, v in trial.params.items() if isinstance(v, float)}
    return trial, trial.params | {n: v for n, v in rounded.items() if covers(space[n], v)}


def _near(value: Any, drawn_from: Any, rng: np.random.Generator) -> Any:
    if isinstance(drawn_from, CategoricalDistribution):
        return value
    low, high = drawn_from.low, drawn_from.high
    if drawn_from.log:
        moved = value * math.exp(rng.normal(0, _STEP * math.log(high / low)))
    else:
        moved = value + rng.normal(0, _STEP * (high - low))
    return min(max(round(moved) if isinstance(drawn_from, IntDistribution) else moved, low), high)
