"""A scorer as plain arrays and a JSON plan of how they fit together."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from enmf import registry
from enmf.kernels.cells import Cells
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Array


class _NotPlain(Exception):
    pass


def to_arrays(scorer: Scorer, tables: Mapping[str, Array]) -> dict[str, Array] | None:
    """None if some part of the scorer is code.

    An array that equals one of the model's `tables`, which are saved anyway, is only named.
    """
    kinds = {path: kind for kind, path in registry.SCORERS.items()}
    arrays: dict[str, Array] = {}

    def plan(value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        if isinstance(value, np.ndarray):
            for name, table in tables.items():
                if table.dtype == value.dtype and np.array_equal(table, value):
                    return {"table": name}
            key = next((key for key, one in arrays.items() if one is value), str(len(arrays)))
            arrays[key] = value
            return {"array": key}
        if type(value) in (list, tuple):
            return list(map(plan, value))
        if isinstance(value, TrainingSet):
            return {"data": None}
        if isinstance(value, Cells):
            return {"cells": plan((value.indptr, value.columns, value.shape))}
        if (kind := kinds.get(registry.path_of(type(value)))) is None:
            raise _NotPlain
        names = [one.name for one in dataclasses.fields(value) if one.metadata.get("saved", True)]
        return {kind: {name: plan(getattr(value, name)) for name in names}}

    try:
        text = json.dumps(plan(scorer))
    except _NotPlain:
        return None
    return arrays | {"plan": np.array(text)}


def from_arrays(
    arrays: Mapping[str, Array], table: Callable[[str], Array], data: TrainingSet
) -> Scorer:
    leaves: dict[str, Callable[[Any], Any]] = {
        "table": functools.cache(table),
        "array": arrays.__getitem__,
        "data": lambda _: data,
        "cells": lambda parts: Cells.checked(*built(parts)),
    }

    def built(plan: Any) -> Any:
        if isinstance(plan, list):
            return tuple(map(built, plan))
        if not isinstance(plan, dict):
            return plan
        [(kind, parts)] = plan.items()
        if kind in leaves:
            value = leaves[kind](parts)
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            return value
        fields = {name: built(part) for name, part in parts.items()}
        return registry.named(registry.SCORERS[kind])(**fields)

    return built(json.loads(arrays["plan"].item()))
