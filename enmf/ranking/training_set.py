"""The log that a model was trained on, in the form that models compute with."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from enmf.evaluation.held_out import HeldOut
from enmf.interactions import Attributes, Interactions, Side, Vocabulary
from enmf.interactions.attributes import under
from enmf.interactions.trend import has_clock, trend
from enmf.kernels.cells import Cells
from enmf.kernels.sorting import gather
from enmf.ranking.rating_scale import RatingScale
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
    consumed: Cells | None = None
    """The pairs that lists leave out, if they are not those of `seen`."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """How the log was read, so that later data is read in the same way."""
    trend: Floats | None = None
    """Each item's recent number of users, if the log's times tell."""
    side: Side = field(default_factory=Side)
    """The attributes that are saved with the model."""
    log: Interactions = field(default=None, repr=False)  # type: ignore[assignment]
    """The source, for its side information. It is there only while `fit` runs."""

    @classmethod
    def of(cls, log: Interactions, task: str = "ranking") -> TrainingSet:
        """A rating model learns from the rated rows, and leaves every row out of its lists."""
        seen, order = Cells.group(log.user_codes, log.item_codes, log.shape)
        if task == "rating" and log.rated is not None:
            return replace(cls.of(log.take(log.rated), task), consumed=seen)
        per_row = {"ratings": log.ratings, "weights": log.positive_weights(), "liked": log.liked}
        fields: dict[str, Any] = {k: gather(v, order) for k, v in per_row.items() if v is not None}
        fields |= {"min_rating": log.min_rating, "weight_unit": log.weight_unit}
        if task == "ranking" and log.consumed is not None:
            fields["consumed"] = seen.where(log.consumed[order])
        return cls(log.users, log.items, seen, **fields, reading=log.reading, log=log)

    @classmethod
    def without_rows(cls, users: Vocabulary, items: Vocabulary) -> TrainingSet:
        return cls(users, items, Cells.empty((len(users), len(items))))

    def with_trend(self) -> TrainingSet:
        return (
            replace(self, trend=trend(self.log, self.popularity)) if has_clock(self.log) else self
        )

    def with_attributes(self, *, of_users: bool) -> TrainingSet:
        """With the log's item attributes and, if wanted, those of the users who have rows."""
        users = self.log.side.user_attributes if of_users else None
        if users is not None:
            codes = self.users.codes_of(users.ids)
            users = users.only((codes >= 0) & self.trained_users[codes])
        return replace(self, side=Side(users, self.log.side.item_attributes))

    def without_log(self) -> TrainingSet:
        lean = replace(self, log=None)  # type: ignore[arg-type]
        if "scale" in vars(self):
            vars(lean)["scale"] = self.scale
        return lean

    @property
    def consumed_cells(self) -> Cells:
        return self.seen if self.consumed is None else self.consumed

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

    @property
    def popularity_now(self) -> Array:
        return self.popularity if self.trend is None else self.trend

    @cached_property
    def trained_users(self) -> Mask:
        """Which users have rows. The parts of a split share IDs, so some may have none."""
        return self.seen.counts > 0

    @cached_property
    def trained_items(self) -> Mask:
        return self.seen.column_counts > 0

    @cached_property
    def item_attributes(self) -> Attributes | None:
        """With a row for each item code."""
        table = self.side.item_attributes
        return table and table.of(self.items)

    @cached_property
    def scale(self) -> RatingScale:
        """The ratings' mean, spread, limits and levels, and their standardised form."""
        assert self.ratings is not None
        return RatingScale(self.seen, self.ratings)

    def held_out(
        self, test: Any, exclude: Any, metrics: Sequence[str], exclude_seen: bool = True
    ) -> HeldOut:
        """Test data, read as this log was and matched with its IDs."""
        way = self.reading, (self.users, self.items)
        test = Interactions.coerce(test, *way)
        exclude = None if exclude is None else Interactions.coerce(exclude, *way)
        consumed = self.consumed if exclude_seen else Cells.empty(self.shape)
        known = self.users, self.items, self.seen
        return HeldOut(test, *known, exclude, metrics, consumed=consumed, repeats=not exclude_seen)

    def without_idle_names(self) -> TrainingSet:
        """With a stand-in for the ID of each user who has no rows, as after a filter."""
        idle = np.flatnonzero(~self.trained_users & (self.consumed_cells.counts == 0))
        if not len(idle):
            return self
        ids = self.users.ids.copy()
        ids[idle] = [f"\0{code}" for code in idle] if ids.dtype == object else -(2**63) + idle
        return replace(self, users=Vocabulary.trusted(ids))

    def holds(self, earlier: TrainingSet) -> bool:
        """Whether every pair of an earlier set, whose IDs come first in this one's, is here."""
        return bool(np.all(self.seen.find(earlier.seen.rows, earlier.seen.columns) >= 0))

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"indptr": self.seen.indptr, "columns": self.seen.columns}
        for side, ids in (("users", self.users), ("items", self.items)):
            arrays |= {f"{side}.{name}": values for name, values in ids.to_arrays().items()}
        if self.consumed is not None:
            arrays |= {
                "consumed.indptr": self.consumed.indptr,
                "consumed.columns": self.consumed.columns,
            }
        arrays |= self.side.to_arrays()
        arrays["reading"] = np.array(json.dumps(dict(self.reading)))
        values = {name: getattr(self, name) for name in (*_PER_CELL, *_NUMBERS, "trend")}
        return arrays | {name: one for name, one in values.items() if one is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> TrainingSet:
        users, items = (Vocabulary.from_arrays(under(one, arrays)) for one in ("users.", "items."))
        seen = Cells.checked(arrays["indptr"], arrays["columns"], (len(users), len(items)))
        values: dict[str, Any] = {name: arrays[name] for name in _PER_CELL if name in arrays}
        if any(one.shape != (len(seen),) for one in values.values()):
            raise ValueError("the values do not match the cells")
        values |= {name: float(arrays[name]) for name in _NUMBERS if name in arrays}
        if "trend" in arrays:
            values["trend"] = arrays["trend"].reshape(len(items))
        if "consumed.indptr" in arrays:
            pattern = arrays["consumed.indptr"], arrays["consumed.columns"]
            values["consumed"] = Cells.checked(*pattern, seen.shape)
        if "reading" in arrays:
            values["reading"] = json.loads(arrays["reading"].item())
        elif "min_rating" in values:  # All that format 1 kept of it.
            values["reading"] = {"min_rating": values["min_rating"]}
        return cls(users, items, seen, **values, side=Side.from_arrays(arrays))
