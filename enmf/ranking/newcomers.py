"""Histories of people whom a model was not trained on, coded by the model's items."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions import Interactions, Vocabulary
from enmf.ops import Cells
from enmf.ranking.lists import as_list
from enmf.ranking.training_set import TrainingSet

logger = logging.getLogger("enmf")


def newcomers_of(histories: Any, trained: TrainingSet, *, needs_ratings: bool) -> TrainingSet:
    """The histories, with `min_rating` and the scale of weights that the training data had."""
    if isinstance(histories, Mapping):
        users, log = Vocabulary(histories), _log_of(histories)
    else:
        log = Interactions.coerce(histories)
        users = Vocabulary.trusted(log.users.decode(pd.unique(log.user_codes)))
    if log is None:
        nothing = Cells.empty((len(users), len(trained.items)))
        return TrainingSet(users, trained.items, nothing, ratings=np.empty(0, np.float32))
    if needs_ratings and log.ratings is None:
        raise InputError(
            "a rating model needs ratings: give ",
            Option("histories", words="{user: {item: rating}} or a frame"),
        )

    known = trained.items.codes_of(log.items)[log.item_codes] >= 0
    if skipped := len(log) - np.count_nonzero(known):
        logger.warning("Skipped %d of %d history rows, whose items are unknown", skipped, len(log))
    log = log.take(known).reindexed(users, trained.items)
    weights = None
    if log.weights is not None and trained.weights is not None:
        unit = trained.weight_unit
        weights = log.weights if unit is None else log.positive_weights(unit)
    threshold = trained.min_rating if log.min_rating is None else log.min_rating
    threshold = None if log.ratings is None else threshold
    return TrainingSet.of(replace(log, weights=weights, weight_scale="raw", min_rating=threshold))


def _log_of(histories: Mapping[Any, Any]) -> Interactions | None:
    rows = [
        (user, *entry)
        for user, items in histories.items()
        for entry in (items.items() if isinstance(items, Mapping) else zip(as_list(items)))
    ]
    if not rows:
        return None
    columns = ["user", "item", "rating"][: max(map(len, rows))]
    return Interactions.from_frame(pd.DataFrame(rows, columns=columns, dtype=object))
