"""From a request to the `Ranker`'s own calls, and from their frames to JSON."""

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError
from enmf.ranking.ranker import Ranker
from enmf.serving.server import messages


def recommend(ranker: Ranker, asked: messages.Recommend) -> dict[str, Any]:
    options = _filters(asked) | {"exclude_seen": asked.exclude_seen}
    if asked.history is not None and asked.recent is not None:
        raise InputError("give history or recent, not both")
    session = asked.recent if asked.history is None else asked.history
    if asked.users is not None:
        if asked.user is not None or session is not None:
            raise InputError("users cannot come with user, history or recent")
        lists = ranker.recommend(asked.users, on_unknown=asked.on_unknown, **options)
        return {"lists": _by_user(lists)}
    if asked.user is not None:
        if session is not None:
            options["recent"] = {asked.user: session}
        lists = ranker.recommend([asked.user], on_unknown=asked.on_unknown, **options)
    elif session is not None:
        lists = ranker.recommend_for({"guest": session}, **options)
    else:
        raise InputError("give user, users or history")
    return {"items": _scored(lists, "item")}


def similar(ranker: Ranker, asked: messages.Similar) -> dict[str, Any]:
    return {"items": _scored(ranker.similar_items([asked.item], **_filters(asked)), "similar")}


def rank(ranker: Ranker, asked: messages.Rank) -> dict[str, Any]:
    return {"items": _scored(ranker.rank({asked.user: asked.items}, "empty"), "item")}


def _filters(asked: messages.Filtered) -> dict[str, Any]:
    return {name: getattr(asked, name) for name in _FILTERS}


_FILTERS = tuple(messages.Filtered.model_fields)


def _scored(lists: pd.DataFrame, column: str) -> list[dict[str, Any]]:
    rows = zip(lists[column].tolist(), lists["score"].tolist(), strict=True)
    return [
        {"item": item, "score": score if math.isfinite(score) else None} for item, score in rows
    ]


def _by_user(lists: pd.DataFrame) -> list[dict[str, Any]]:
    users, items = lists["user"].tolist(), _scored(lists, "item")
    bounds = [*np.flatnonzero(lists["rank"] == 1).tolist(), len(lists)]
    return [{"user": users[at], "items": items[at:end]} for at, end in itertools.pairwise(bounds)]
