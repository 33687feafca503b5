"""The metrics, by name. They work on anyone's lists and predictions."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from enmf.errors import InputError
from enmf.support.arrays import Floats, Ints, Mask

DEFAULTS = {"ranking": ("hr@10", "ndcg@10"), "rating": ("rmse", "mae")}


def _ndcg(hits: Mask, relevant: Ints, k: int) -> Floats:
    """The ideal list has min(k, relevant) hits."""
    ideal = np.minimum(relevant, k)
    gains = 1 / np.log2(np.arange(max(hits.shape[1], ideal.max())) + 2)
    return (hits * gains[: hits.shape[1]]).sum(axis=1) / np.cumsum(gains)[ideal - 1]


def _average_precision(hits: Mask, relevant: Ints, k: int) -> Floats:
    precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return (precisions * hits).sum(axis=1) / np.minimum(relevant, k)


PER_USER: dict[str, Callable[[Mask, Ints, int], Floats]] = {
    "hr": lambda hits, relevant, k: hits.any(axis=1).astype(float),
    "recall": lambda hits, relevant, k: hits.sum(axis=1) / relevant,
    "precision": lambda hits, relevant, k: hits.sum(axis=1) / k,
    "ndcg": _ndcg,
    "mrr": lambda hits, relevant, k: hits.any(axis=1) / (hits.argmax(axis=1) + 1),
    "map": _average_precision,
}
"""From which of each user's first k places are hits, and the user's number of relevant items."""

OF_ERRORS: dict[str, Callable[[Floats], float]] = {
    "rmse": lambda errors: float(np.sqrt(np.mean(errors**2))),
    "mae": lambda errors: float(np.mean(np.abs(errors))),
}

_AT_K = (*PER_USER, "coverage")
_RANKING_NAME = re.compile(rf"({'|'.join(_AT_K)})@[1-9][0-9]*")


def coverage(lists: Ints, catalogue_size: int) -> float:
    """The share of the catalogue that is in someone's list; -1 is an empty place."""
    return np.count_nonzero(np.bincount(lists[lists >= 0])) / catalogue_size


def is_metric(name: str) -> bool:
    return name in OF_ERRORS or _RANKING_NAME.fullmatch(name) is not None


def higher_is_better(name: str) -> bool:
    return name not in OF_ERRORS


def split_name(name: str) -> tuple[str, int]:
    """("ndcg", 10) for "ndcg@10"."""
    kind, _, k = name.partition("@")
    return kind, int(k)


def checked(names: Sequence[str] | str | None, task: str) -> list[str]:
    """Valid metric names in lower case; the task's defaults for None."""
    names = [names] if isinstance(names, str) else names or DEFAULTS[task]
    valid = [f"{kind}@K" for kind in _AT_K] + (list(OF_ERRORS) if task == "rating" else [])
    plain = list(dict.fromkeys(str(name).strip().lower() for name in names))
    for name in plain:
        if not is_metric(name) or (name in OF_ERRORS and task != "rating"):
            raise InputError(f"a {task} model has no metric {name!r}; it has {', '.join(valid)}")
    return plain
