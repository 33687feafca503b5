"""The columns of a log, and what each row means. `Interactions` adds reading and splitting."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from enmf.errors import InputError, Option
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Array, Floats, Ints, Mask

VALUES = ("ratings", "times", "weights", "consumed")
"""The columns beside the codes. Each may be None."""


@dataclass(frozen=True, eq=False)
class Repeats:
    """The events that merging set aside in a log with times. Each array has an entry for each."""

    rows: Ints
    """The row of the event's pair."""
    places: Ints
    """The row that the event stood before."""
    earlier: Mapping[str, Array]
    """The event's own values, by column."""
    latest: Mapping[str, Array]
    """The values of its pair's latest event, in the columns that merging changes."""

    def of_rows(self, rows: Array, total: int) -> Repeats | None:
        """The part that belongs to the given rows of a log of `total` rows."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows % max(total, 1)
        new_rows = np.full(total, -1, np.int32)
        new_rows[rows] = np.arange(len(rows), dtype=np.int32)
        kept = np.flatnonzero(new_rows[self.rows] >= 0)
        if not len(kept):
            return None
        pair_rows = new_rows[self.rows[kept]]
        in_order = (rows[1:] > rows[:-1]).all()
        places = np.searchsorted(rows, self.places[kept]) if in_order else pair_rows
        return Repeats(pair_rows, places, picked(self.earlier, kept), picked(self.latest, kept))


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    users: Vocabulary
    items: Vocabulary
    user_codes: Ints
    item_codes: Ints
    ratings: Floats | None = None
    """NaN where a row has no rating."""
    times: Ints | None = None
    weights: Floats | None = None
    """Net of returns, so 0 or less where nothing is left."""
    min_rating: float | None = None
    weight_scale: str = "log"
    ticks_per_second: int = 1
    consumed: Mask | None = None
    """Which rows keep their item out of the user's lists; None when every row does."""
    repeats: Repeats | None = None

    def __post_init__(self) -> None:
        if self.weight_scale not in ("log", "raw"):
            problem = f" must be 'log' or 'raw', not {self.weight_scale!r}"
            raise InputError(Option("weight_scale"), problem)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @property
    def values(self) -> dict[str, Array]:
        """Those of the `VALUES` that the log has."""
        return {name: one for name in VALUES if (one := getattr(self, name)) is not None}

    @cached_property
    def liked(self) -> Mask | None:
        """Which rows a ranking model learns from; None when that is every row.

        A row says "no" with a weight of 0 or less, or with a rating below `min_rating`. Without
        `min_rating`, that is a rating of 0 or less.
        """
        liked = None if self.weights is None else self.weights > 0
        if self.ratings is not None:
            least = self.min_rating
            rated = ~(self.ratings <= 0) if least is None else self.ratings >= np.float32(least)
            liked = rated if liked is None else liked & rated
        return None if liked is None or liked.all() else liked

    @cached_property
    def rated(self) -> Mask | None:
        """Which rows a rating model learns from; None when no rating is blank."""
        if self.ratings is None or not np.isnan(self.ratings.min(initial=0)):
            return None
        return ~np.isnan(self.ratings)

    @cached_property
    def weight_unit(self) -> float | None:
        """The mean of 1 + log(1 + weight) over the liked rows; None for raw weights, or none."""
        if self.weights is None or self.weight_scale == "raw" or not len(self):
            return None
        liked = self.weights if self.liked is None else self.weights[self.liked]
        return 1 + float(np.log1p(liked).sum(dtype=np.float64)) / max(len(liked), 1)

    def positive_weights(self, unit: float | None = None) -> Floats | None:
        """Each row's c+: 1 + log(1 + weight) over `unit` (by default `weight_unit`), unless raw."""
        if self.weights is None:
            return None
        weights = self.weights if self.liked is None else np.maximum(self.weights, 0)
        unit = unit or self.weight_unit
        return weights if unit is None else (1 + np.log1p(weights)) / np.float32(unit)

    def take(self, rows: Any) -> Self:
        """The rows that a mask or distinct indices select, with the same IDs and side data."""
        rows = np.asarray(rows)
        if rows.dtype == bool:
            if rows.shape != (len(self),):
                raise InputError(f"the mask has shape {rows.shape}, the log {len(self)} rows")
            # Indices are quicker than a mask, unless nearly all rows stay.
            rows = rows if np.count_nonzero(rows) > 0.9 * len(self) else np.flatnonzero(rows)
        elif not rows.size:
            rows = np.empty(0, int)
        elif rows.ndim != 1 or np.count_nonzero(mask_of(rows, len(self))) < len(rows):
            raise InputError("take needs a flat list of rows in which none is repeated")
        codes = {"user_codes": self.user_codes, "item_codes": self.item_codes}
        repeats = self.repeats and self.repeats.of_rows(rows, len(self))
        return replace(self, **picked(codes | self.values, rows), repeats=repeats)

    def reindexed(self, users: Vocabulary, items: Vocabulary) -> Self:
        """The same rows, coded by vocabularies that hold every ID which occurs in them."""
        if users is self.users and items is self.items:
            return self
        return replace(
            self,
            users=users,
            items=items,
            user_codes=_recoded(self.user_codes, self.users, users),
            item_codes=_recoded(self.item_codes, self.items, items),
        )

    def __len__(self) -> int:
        return len(self.user_codes)


def picked(columns: Mapping[str, Array], rows: Array) -> dict[str, Any]:
    return {name: column[rows] for name, column in columns.items()}


def mask_of(rows: Array, total: int) -> Mask:
    mask = np.zeros(total, bool)
    mask[rows] = True
    return mask


def _recoded(codes: Ints, old: Vocabulary, new: Vocabulary) -> Ints:
    if new == old:
        return codes
    new_codes = new.codes_of(old)[codes]
    if new_codes.min(initial=0) < 0:
        raise InputError(f"the new vocabulary lacks the ID {old.decode(codes[new_codes.argmin()])}")
    return new_codes
