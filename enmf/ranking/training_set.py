"""The log that a model was trained on, in the form that models compute with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from enmf.interactions import Interactions, Vocabulary
from enmf.kernels.sorting import gather
from enmf.ops import Cells
from enmf.support.arrays import Array, Floats, Ints, Mask

_PER_CELL = ("ratings", "weights", "liked")
_NUMBERS = ("min_rating", "weight_unit")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """IDs and observed cells. It is saved with the model.

    `ratings`, `weights` (c+) and `liked` have one entry for each cell of `seen`, or are None.
    """

    users: Vocabulary
    items: Vocabulary
    seen: Cells
    ratings: Floats | None = None
    weights: Floats | None = None
    liked: Mask | None = None
    min_rating: float | None = None
    weight_unit: float | None = None
    """The log's, so that a newcomer's weights can be put on the same scale."""
    log: Interactions = field(default=None, repr=False)  # type: ignore[assignment]
    """The source, for its side information. It is there only while `fit` runs."""

    @classmethod
    def of(cls, log: Interactions) -> TrainingSet:
        seen, order = Cells.group(log.user_codes, log.item_codes, log.shape)
        per_row = {"ratings": log.ratings, "weights": log.positive_weights(), "liked": log.liked}
        fields: dict[str, Any] = {k: gather(v, order) for k, v in per_row.items() if v is not None}
        fields |= {"min_rating": log.min_rating, "weight_unit": log.weight_unit}
        return cls(log.users, log.items, seen, **fields, log=log)

    def without_log(self) -> TrainingSet:
        return replace(self, log=None)  # type: ignore[arg-type]

    @property
    def shape(self) -> tuple[int, int]:
        return self.seen.shape

    @cached_property
    def positives(self) -> Cells:
        """The cells that a ranking model learns from: all but those below `min_rating`."""
        return self.seen if self.liked is None else self.seen.where(self.liked)

    @cached_property
    def positive_weights(self) -> Floats:
        """c+ for each cell of `positives`, or a single 1 that stands for all."""
        if self.weights is None:
            return np.ones(1, np.float32)
        return self.weights if self.liked is None else self.weights[self.liked]

    @cached_property
    def positive_weights_by_item(self) -> Floats:
        """The same, for `positives.T`."""
        return self.positives.transpose_values(self.positive_weights)

    @cached_property
    def popularity(self) -> Ints:
        """Each item's number of positives."""
        return self.positives.column_counts

    @cached_property
    def trained_users(self) -> Mask:
        """Which users have rows. The parts of a split share IDs, so some may have none."""
        return self.seen.counts > 0

    def holds(self, earlier: TrainingSet) -> bool:
        """Whether every pair of an earlier set, whose IDs come first in this one's, is here."""
        return bool(np.all(self.seen.find(earlier.seen.rows, earlier.seen.columns) >= 0))

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"indptr": self.seen.indptr, "columns": self.seen.columns}
        for side, ids in (("users", self.users), ("items", self.items)):
            arrays |= {f"{side}.{name}": values for name, values in ids.to_arrays().items()}
        values = {name: getattr(self, name) for name in (*_PER_CELL, *_NUMBERS)}
        return arrays | {name: one for name, one in values.items() if one is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> TrainingSet:
        users, items = (
            Vocabulary.from_arrays(
                {name.removeprefix(side): arrays[name] for name in arrays if name.startswith(side)}
            )
            for side in ("users.", "items.")
        )
        seen = Cells.checked(arrays["indptr"], arrays["columns"], (len(users), len(items)))
        values: dict[str, Any] = {name: arrays[name] for name in _PER_CELL if name in arrays}
        if any(one.shape != (len(seen),) for one in values.values()):
            raise ValueError("the values do not match the cells")
        values |= {name: float(arrays[name]) for name in _NUMBERS if name in arrays}
        return cls(users, items, seen, **values)
