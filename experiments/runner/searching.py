"""One search of `experiments.search`: `enmf.tune` on a split's validation part, then its files."""

import logging
from collections.abc import Mapping
from typing import Any

from enmf.core.settings import Range, Search
from enmf.errors import InputError
from enmf.hparams import parse
from enmf.selection.search import tune
from enmf.support.files import replacing
from enmf.support.fingerprint import fingerprint
from experiments.runner import stored, versions
from experiments.runner.experiment import csv_of
from experiments.runner.options import Options
from experiments.runner.plans import base_recipe
from experiments.runner.protocols import Data, Protocol

logger = logging.getLogger("enmf")

_METRICS = {"ranking": "ndcg@100", "rating": "rmse"}


def search(
    model: str,
    protocol: Protocol,
    data: Data,
    options: Options,
    *,
    settings: Mapping[str, Any],
    space: Mapping[str, Any],
    trials: int,
    timeout: float | None,
    **limits: int | None,
) -> str:
    """Search, store the best settings and all the trials, and return a line that reports it."""
    recipe = base_recipe(model, protocol, options.budget).with_settings(settings)
    split = data.split(protocol, options.seed)
    # A search of anything else starts afresh, beside this one.
    version = versions.version_of(recipe.kind)
    key = fingerprint(dict(recipe.settings), dict(space), version, split.train.checksum(), limits)
    place = stored.folder_of(options.cache_dir / "search", model) / f"{protocol.stem}.{key[:8]}"
    result = tune(
        recipe,
        split.train,
        split.validation,
        metric=_METRICS[protocol.task],
        trials=trials,
        timeout=timeout,
        space={name: _search_of(name, text) for name, text in space.items()},
        seed=options.seed,
        storage=place / "search.db",
        logdir=options.logdir / place.relative_to(options.cache_dir),
        max_epochs=limits["max_epochs"],
        checks=limits["checks"],
        users=limits["users"],
    )
    found = f"best of {len(result.trials)} trials: validation {result.metric} {result.value:.4f}"
    if options.budget == "smoke":  # Settings for generated data must not replace real ones.
        return f"{model} on generated data, not stored, {found}, with {result.hparams}"
    path = stored.update(
        options.settings_dir,
        model,
        protocol,
        settings=result.settings,
        source=f"{found}; python -m experiments.search {options.arguments}",
        curve={str(epoch): round(value, 5) for epoch, value in result.curve.items()},
    )
    with replacing(path.with_name(f"{protocol.stem}.csv")) as draft:
        draft.write_text(csv_of(result.trials.drop(columns="seconds")), encoding="utf-8")
    logger.info("Wrote %s", path)
    return f"{model} on {protocol.title}, {found}, with {result.hparams}"


def _search_of(name: str, text: Any) -> Search:
    """A range from `low:high` or `low:high:log`, or values from `a|b|c`."""
    ends = str(text).removesuffix(":log").split(":")
    if len(ends) > 2:
        raise InputError(f"a range is low:high, low:high:log or a|b|c, not {name}={text}")
    parts = ends if len(ends) == 2 else ends[0].split("|")
    values = [parse(f"{name}={part}")[name] for part in parts]
    return Range(values[0], values[1], str(text).endswith(":log")) if len(ends) == 2 else values
