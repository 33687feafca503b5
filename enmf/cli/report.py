"""A trained model's metrics beside those of a trivial baseline."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from enmf import registry
from enmf.cli.parts import Parts
from enmf.errors import InputError
from enmf.evaluation.metrics import DEFAULTS, OF_ERRORS
from enmf.selection.splits import some_users

logger = logging.getLogger("enmf")

MOST_USERS = 10_000
_MOST_RANKING_WORK = 2e10  # Multiply-adds, for a model that scores pair by pair: some seconds.


class Report(NamedTuple):
    table: pd.DataFrame
    loses_to: str | None
    """The baseline, if it has the better NDCG or, for a rating model, RMSE."""


def measure(model: Any, name: str, parts: Parts, metrics: Sequence[str], seed: int) -> Report:
    def measured(one: Any, names: Sequence[str], users: int) -> Any:
        test = some_users(parts.test, users, seed)
        return one.measure(one.held_out(test, parts.validation, names))

    errors = [metric for metric in metrics if metric in OF_ERRORS]
    of_lists = [metric for metric in metrics if metric not in OF_ERRORS]
    rows: dict[str, dict[str, float]] = {name: {}}
    verdicts = []

    def beside(baseline: str, names: Sequence[str], users: int) -> None:
        ours = measured(model, names, users)
        trivial = registry.create(baseline)
        trivial.fit(replace(model.data, log=parts.train), verbose=0)
        theirs = measured(trivial, names, users)
        rows[name] |= ours
        rows.setdefault(baseline, dict(theirs))
        verdicts.append(baseline if ours.loss > theirs.loss else None)
        if "users" in ours.counts:
            logger.info("Ranked all items for %s users", f"{ours.counts['users']:,}")

    if model.task == "ranking":
        beside("mostpopular", of_lists or DEFAULTS["ranking"], MOST_USERS)
    else:
        baseline = "globalmean" if name in ("biases", "globalmean") else "biases"
        beside(baseline, errors or DEFAULTS["rating"], MOST_USERS)
        users = int(_MOST_RANKING_WORK / (model.num_items * model.work_per_pair()))
        try:
            if users < 1:
                raise InputError("this model takes too long to rank all items")
            beside("mostpopular", of_lists or DEFAULTS["ranking"], min(users, MOST_USERS))
        except InputError as error:
            logger.warning("No ranking metrics: %s", error)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model").reset_index()
    return Report(table, verdicts[0])
