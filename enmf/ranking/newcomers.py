"""Histories of people whom a model was not trained on, coded by the model's items."""

import logging
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions import Interactions, Vocabulary
from enmf.interactions.reading.names import role_of
from enmf.interactions.repeats import merged
from enmf.ranking.lists import as_list
from enmf.ranking.training_set import TrainingSet

logger = logging.getLogger("enmf")

_LARGEST = float(np.finfo(np.float32).max)


def newcomers_of(histories: Any, trained: TrainingSet, *, needs_ratings: bool) -> TrainingSet:
    """The histories, read as the training data was, and with its scale of weights."""
    if isinstance(histories, pd.Series) and histories.index.nlevels == 1:
        histories = _by_user(histories)
    if isinstance(histories, Mapping):
        log, rows = _of_mapping(histories, trained)
    else:
        log, rows = _of_table(histories, trained)
    if needs_ratings and log.ratings is None:
        if rows:
            advice = Option("histories", words="{user: {item: rating}} or a frame")
            raise InputError("a rating model needs ratings: give ", advice)
        log = replace(log, ratings=np.empty(0, np.float32))
    if skipped := rows - len(log):
        logger.warning("Skipped %d of %d history rows, whose items are unknown", skipped, rows)
    return TrainingSet.of(log, "rating" if needs_ratings else "ranking")


def _of_table(histories: Any, trained: TrainingSet) -> tuple[Interactions, int]:
    """The rows whose items are known, and the number of all rows."""
    whole = Interactions.coerce(histories, trained.reading, (None, trained.items))
    users = Vocabulary.trusted(whole.users.decode(pd.unique(whole.user_codes)))
    known = trained.items.codes_of(whole.items)[whole.item_codes] >= 0
    log = whole.take(known).reindexed(users, trained.items)
    # A pair that was returned in full is no like, whether or not the model has weights.
    weights = None if log.weights is None else np.sign(log.weights)
    if log.weights is not None and trained.weights is not None:
        unit: Any = trained.weight_unit
        scaled: Any = log.weights if unit is None else log.positive_weights(unit)
        weights = scaled * (log.weights > 0)
    return replace(log, weights=weights, weight_scale="raw"), len(whole)


def _of_mapping(histories: Mapping[Any, Any], trained: TrainingSet) -> tuple[Interactions, int]:
    """The same without a DataFrame, which would take longer than all else for one person."""
    rated = [_rated_items(history) for history in histories.values()]
    owners = np.repeat(np.arange(len(rated)), [len(history) for history in rated])
    items = trained.items.encode([item for history in rated for item, _ in history])
    ratings = _as_numbers([rating for history in rated for _, rating in history])
    kept = np.flatnonzero(items >= 0)
    values = {} if ratings is None else {"ratings": ratings[kept], "min_rating": trained.min_rating}
    users = Vocabulary(list(histories))
    # Places stand for times, so that the order and the repeats are kept.
    codes = users, trained.items, owners[kept], items[kept]
    log = merged(Interactions.from_codes(*codes, times=kept, **values))
    return log, len(log) + len(items) - len(kept)


def _by_user(histories: pd.Series) -> dict[Any, Any]:
    """What `frame.groupby("user")["item"].agg(list)` gives."""
    if not all(np.iterable(one) and not isinstance(one, str) for one in histories):
        raise InputError("say whose history this is, as in {user: history}")
    return histories.to_dict()


def _rated_items(history: Any) -> list[tuple[Any, Any]]:
    """One person's items in order, each with its rating or else None."""
    if isinstance(history, pd.Series) and _holds_ratings(history):
        return list(history.dropna().items())
    if isinstance(history, Mapping):
        return list(history.items())
    entries = as_list(history)
    if entries and all(isinstance(one, list | tuple) and len(one) == 2 for one in entries):
        return entries
    if any(isinstance(one, list | tuple | dict | set) for one in entries):
        raise InputError("a history is [items], {item: rating} or [(item, rating)]")
    return [(item, None) for item in entries]


def _holds_ratings(history: pd.Series) -> bool:
    """Whether a Series is ratings by item, and not a column of item IDs."""
    if not pd.api.types.is_numeric_dtype(history):
        return False
    names = {"index": history.index.name, "values": history.name}
    roles = {part: role_of(name) for part, name in names.items() if name is not None}
    if roles.get("values") == "item":
        return False
    if roles.get("index") == "item" or roles.get("values") == "rating":
        return True
    if isinstance(history.index, pd.RangeIndex) and history.index.start == 0:
        return False
    if not pd.api.types.is_numeric_dtype(history.index):
        return True
    raise InputError(
        "a Series of numbers could hold items or their ratings: pass .tolist() or .to_dict()"
    )


def _as_numbers(ratings: list[Any]) -> Any:
    if all(rating is None for rating in ratings):
        return None
    for rating in ratings:
        if not (isinstance(rating, numbers.Real) and abs(float(rating)) < _LARGEST):
            raise InputError(f"if histories have ratings, each must be a number, not {rating!r}")
    return np.array(ratings, np.float32)
