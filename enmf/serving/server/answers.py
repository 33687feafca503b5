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
        if any(one is not None for one in (asked.user, session, asked.user_attributes)):
            raise InputError("users cannot come with user, history, recent or user_attributes")
        lists = ranker.recommend(asked.users, on_unknown=asked.on_unknown, **options)
        return {"lists": _by_user(lists)}
    if asked.user_attributes is not None and not _has_history(ranker, asked.user):
        people = {"guest": asked.user_attributes} if asked.user_attributes else None
        lists = ranker.recommend_for({"guest": session or []}, user_attributes=people, **options)
    elif asked.user is not None:
        recent = None if session is None else {asked.user: session}
        own = ranker.lists_of([asked.user], ranker.filters(**options), asked.on_unknown, recent)
        return {"items": _entries(*own.entries())}
    elif session is not None:
        lists = ranker.recommend_for({"guest": session}, **options)
    else:
        raise InputError("give user, users, history or user_attributes")
    return {"items": _scored(lists, "item")}


def similar(ranker: Ranker, asked: messages.Similar) -> dict[str, Any]:
    return {"items": _scored(ranker.similar_items([asked.item], **_filters(asked)), "similar")}


def rank(ranker: Ranker, asked: messages.Rank) -> dict[str, Any]:
    rules = {"where": asked.where, "max_per": asked.max_per}
    return {"items": _scored(ranker.rank({asked.user: asked.items}, "empty", **rules), "item")}


def _has_history(ranker: Ranker, user: str | int | None) -> bool:
    [code] = ranker.data.users.encode([user])
    return bool(code >= 0 and ranker.data.trained_users[code])


def _filters(asked: messages.Filtered) -> dict[str, Any]:
    return {name: getattr(asked, name) for name in _FILTERS}


_FILTERS = tuple(messages.Filtered.model_fields)


def _scored(lists: pd.DataFrame, column: str) -> list[dict[str, Any]]:
    return _entries(lists[column], lists["score"])


def _entries(items: Any, scores: Any) -> list[dict[str, Any]]:
    rows = zip(items.tolist(), scores.tolist(), strict=True)
    return [
        {"item": item, "score": score if math.isfinite(score) else None} for item, score in rows
    ]


def _by_user(lists: pd.DataFrame) -> list[dict[str, Any]]:
    users, items = lists["user"].tolist(), _scored(lists, "item")
    bounds = [*np.flatnonzero(lists["rank"] == 1).tolist(), len(lists)]
    return [{"user": users[at], "items": items[at:end]} for at, end in itertools.pairwise(bounds)]
