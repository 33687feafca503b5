"""`Interactions`: who interacted with what."""

import logging
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions import periods as calendar
from enmf.interactions import recoding, splits
from enmf.interactions.checksum import checksum
from enmf.interactions.reading import reader, sources
from enmf.interactions.reading.columns import Column
from enmf.interactions.reading.files import Dialect, FilePath
from enmf.interactions.reading.reader import Notation
from enmf.interactions.repeats import Repeats, merged, pick, unmerged
from enmf.interactions.side import Side
from enmf.interactions.times import Times, cut_point
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Floats, Ints, Mask

logger = logging.getLogger("enmf")
Halves = tuple["Interactions", "Interactions"]


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """An immutable log with one row per distinct user-item pair, in the order of its source.

    >>> log = Interactions.from_frame(pd.DataFrame({"user": ["a", "a"], "item": ["tea", "mug"]}))
    >>> train, test = log.split_last(by="row")
    >>> test.to_frame()["item"].tolist()
    ['mug']
    """

    users: Vocabulary
    items: Vocabulary
    user_codes: Ints
    item_codes: Ints
    ratings: Floats | None = None
    times: Ints | None = None
    weights: Floats | None = None
    min_rating: float | None = None
    weight_scale: str = "log"
    ticks_per_second: int = 1
    side: Side = field(default_factory=Side)
    repeats: Repeats | None = None

    def __post_init__(self) -> None:
        if self.weight_scale not in ("log", "raw"):
            raise InputError(f"weight_scale must be 'log' or 'raw', not {self.weight_scale!r}")

    @classmethod
    def read(
        cls,
        path: FilePath,
        *,
        user: Column = None,
        item: Column = None,
        rating: Column = None,
        time: Column = None,
        weight: Column = None,
        min_rating: float | None = None,
        weight_scale: str = "log",
        format: str = "table",
        encoding: str | None = None,
        sep: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
    ) -> "Interactions":
        """A log from delimited text (which may be compressed), Parquet or xlsx.

        Args:
            user, item, rating, time, weight: A column's name, or its position from 0. By default
                it is found by its usual names; False leaves it out.
            min_rating: Rows rated lower are seen but not liked.
            weight_scale: "log" or "raw"; see `positive_weights`.
            format: "lists" reads lines of a user followed by their items.
            encoding: Of a text file; UTF-8 by default.
            sep, header, sheet, decimal, day_first: Found from the file by default. Where it could
                be read in two ways, the error names the one to pass.
        """
        chosen = {"user": user, "item": item, "rating": rating, "time": time, "weight": weight}
        dialect, notation = Dialect(encoding, sep, header, sheet), Notation(decimal, day_first)
        fields = reader.file_fields(path, format, chosen, dialect, notation)
        return cls._from_events(fields, min_rating, weight_scale)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        user: Column = None,
        item: Column = None,
        rating: Column = None,
        time: Column = None,
        weight: Column = None,
        min_rating: float | None = None,
        weight_scale: str = "log",
        decimal: str | None = None,
        day_first: bool | None = None,
    ) -> "Interactions":
        """A log from a DataFrame. The options are those of `read`."""
        chosen = {"user": user, "item": item, "rating": rating, "time": time, "weight": weight}
        fields = sources.frame_fields(frame, chosen, Notation(decimal, day_first))
        return cls._from_events(fields, min_rating, weight_scale)

    @classmethod
    def from_sparse(
        cls,
        matrix: Any,
        *,
        values: str = "rating",
        min_rating: float | None = None,
        weight_scale: str = "log",
    ) -> "Interactions":
        """A log from a users-by-items matrix, whose row and column numbers become the IDs.

        Each stored value is a rating or, with `values="weight"`, a weight.
        """
        log = cls(**sources.matrix_fields(matrix, values), weight_scale=weight_scale)
        return log.with_min_rating(min_rating)

    @classmethod
    def from_codes(
        cls,
        users: Vocabulary,
        items: Vocabulary,
        user_codes: Any,
        item_codes: Any,
        ratings: Any = None,
        times: Any = None,
        weights: Any = None,
        **settings: Any,
    ) -> "Interactions":
        """A log from the codes of distinct pairs, without checks."""

        def typed(values: Any, dtype: type) -> Any:
            return None if values is None else np.ascontiguousarray(values, dtype)

        codes = typed(user_codes, np.int32), typed(item_codes, np.int32)
        values = typed(ratings, np.float32), typed(times, np.int64), typed(weights, np.float32)
        return cls(users, items, *codes, *values, **settings)

    @classmethod
    def coerce(cls, data: Any) -> "Interactions":
        """An `Interactions`, a DataFrame or a SciPy sparse matrix, as an `Interactions`."""
        if isinstance(data, Interactions):
            return data
        if isinstance(data, pd.DataFrame):
            return cls.from_frame(data)
        if sparse.issparse(data):
            return cls.from_sparse(data)
        raise InputError(
            "expected an Interactions, a DataFrame or a SciPy sparse matrix, got "
            f"{type(data).__name__}; Interactions.read(path) reads a file"
        )

    @classmethod
    def _from_events(
        cls, fields: dict[str, Any], min_rating: float | None, weight_scale: str
    ) -> "Interactions":
        raw = cls(**fields, weight_scale=weight_scale)
        log = merged(raw)
        if len(log) < len(raw):
            logger.warning(
                "Merged %s of %s rows that repeat a user-item pair (latest rating, summed weights)",
                f"{len(raw) - len(log):,}",
                f"{len(raw):,}",
            )
        return log.with_min_rating(min_rating)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def liked(self) -> Mask | None:
        """Which rows reach `min_rating`; None when every row is a positive."""
        if self.min_rating is None or self.ratings is None:
            return None
        liked = self.ratings >= np.float32(self.min_rating)
        return None if liked.all() else liked

    @cached_property
    def weight_unit(self) -> float | None:
        """The mean of 1 + log(1 + weight) over the liked rows; None for raw weights, or none."""
        if self.weights is None or self.weight_scale == "raw" or not len(self):
            return None
        liked = self.weights if self.liked is None else self.weights[self.liked]
        return 1 + float(np.log1p(liked).sum(dtype=np.float64)) / max(len(liked), 1)

    def positive_weights(self, unit: float | None = None) -> Floats | None:
        """Each row's c+: 1 + log(1 + weight) over `unit` (by default `weight_unit`), unless raw."""
        unit = unit or self.weight_unit
        if self.weights is None or unit is None:
            return self.weights
        return (1 + np.log1p(self.weights)) / np.float32(unit)

    def with_min_rating(self, min_rating: float | None) -> "Interactions":
        """The same log, in which lower ratings are seen but not liked."""
        if min_rating is not None and (
            not isinstance(min_rating, numbers.Real) or np.isnan(float(min_rating))
        ):
            raise InputError(f"min_rating must be a number, not {min_rating!r}")
        if min_rating is not None and self.ratings is None:
            raise InputError("min_rating needs a rating column; name it with rating=")
        log = replace(self, min_rating=None if min_rating is None else float(min_rating))
        if log.liked is not None and not log.liked.any():
            raise InputError(f"no rating reaches min_rating={min_rating}")
        return log

    def to_frame(self) -> pd.DataFrame:
        """The rows, as `user`, `item` and, where present, `rating`, `time` and `weight`."""
        columns = {
            "user": self.users.column(self.user_codes),
            "item": self.items.column(self.item_codes),
            "rating": self.ratings,
            "time": self.times,
            "weight": self.weights,
        }
        return pd.DataFrame({name: data for name, data in columns.items() if data is not None})

    def to_sparse(self) -> sparse.csr_array:
        """A users-by-items float32 matrix of the ratings, or else the weights, or else ones."""
        values = self.weights if self.ratings is None else self.ratings
        if values is None:
            values = np.ones(len(self), np.float32)
        return sparse.csr_array((values, (self.user_codes, self.item_codes)), self.shape)

    def checksum(self) -> str:
        """A SHA-256 digest of the IDs, the rows, the settings and the side information."""
        return checksum(self)

    def take(self, rows: Any) -> "Interactions":
        """The rows that a mask or distinct indices select, with the same IDs and side data."""
        rows = np.asarray(rows)
        if rows.dtype == bool:
            if rows.shape != (len(self),):
                raise InputError(f"the mask has shape {rows.shape}, the log {len(self)} rows")
            # Indices are quicker than a mask, unless nearly all rows stay.
            rows = rows if np.count_nonzero(rows) > 0.9 * len(self) else np.flatnonzero(rows)
        elif not rows.size:
            rows = np.empty(0, int)
        elif rows.ndim != 1 or np.count_nonzero(splits.mask_of(rows, len(self))) < len(rows):
            raise InputError("take needs a flat list of rows in which none is repeated")
        return replace(
            self,
            user_codes=self.user_codes[rows],
            item_codes=self.item_codes[rows],
            ratings=pick(self.ratings, rows),
            times=pick(self.times, rows),
            weights=pick(self.weights, rows),
            repeats=self.repeats and self.repeats.of_rows(rows, len(self)),
        )

    def reindexed(self, users: Vocabulary, items: Vocabulary) -> "Interactions":
        """The same rows, coded by vocabularies that hold every ID which occurs in them."""
        if users is self.users and items is self.items:
            return self
        return replace(
            self,
            users=users,
            items=items,
            user_codes=recoding.recoded(self.user_codes, self.users, users),
            item_codes=recoding.recoded(self.item_codes, self.items, items),
        )

    def concat(self, other: Any) -> "Interactions":
        """These rows followed by those of `other`; a pair that is in both becomes one row."""
        return recoding.joined(self, self.coerce(other))

    def filter(
        self, min_user: int = 1, min_item: int = 1, *, repeat: bool = True
    ) -> "Interactions":
        """Drop items, then users, with too few rows, until none is left or (`repeat=False`) once.

        IDs that are left without a row are dropped as well.
        """
        log = self.take(splits.frequent_rows(self, min_user, min_item, repeat))
        return recoding.without_idle_ids(log)

    def split_last(self, by: str = "time", seed: int = 0) -> Halves:
        """Hold out one liked item of each user who has two or more: (the rest, the held rows).

        `by` is "time" (ties follow row order), "row" or "random". With "basket" it holds out all
        the events of the user's last moment, so a pair that recurs can be in both parts.
        """
        if by == "basket":
            return self._cut(splits.last_baskets)
        return self._halves(splits.last_rows(self, by, seed))

    def split_random(self, share: float, seed: int = 0) -> Halves:
        """Hold out a random share of all rows: (the rest, the held rows)."""
        return self._halves(splits.random_rows(len(self), share, seed))

    def split_at(self, time: Any) -> Halves:
        """(The events before `time`, those from then on), for a Unix time, a date or ISO text.

        Events are cut before repeats are merged, so a pair that recurs can be in both parts.
        """

        def later(events: Interactions) -> Mask:
            times = splits.times_of(events)
            return times >= cut_point(time, Times(times, events.ticks_per_second))

        return self._cut(later)

    def backtest(self, periods: int = 1, length: Any = None) -> Iterator[Halves]:
        """(The events before it, the events in it) for each of the last periods, oldest first.

        `length` is like "14d", or a timedelta. By default it is derived from the log.
        """
        events = unmerged(self)
        edges = calendar.last_periods(events, periods, length).edges
        calendar.check_filled(events, edges)
        return (self.period(start, end) for start, end in pairwise(edges))

    def period(self, start: int, end: int) -> Halves:
        """(The events before the tick `start`, those from then until just before `end`)."""
        before, after = self._cut(lambda events: splits.times_of(events) >= start)
        if splits.times_of(after).max(initial=start) >= end:
            after = after._cut(lambda events: splits.times_of(events) >= end)[0]
        return before, after

    def _cut(self, held: Callable[["Interactions"], Mask]) -> Halves:
        """Split the raw events, and merge each part again."""
        events = unmerged(self)
        if events is self:
            return self._halves(held(self))
        rest, chosen = events._halves(held(events))
        del events
        return merged(rest), merged(chosen)

    def _halves(self, held: Mask) -> Halves:
        return self.take(~held), self.take(held)

    def with_side(
        self,
        user_attributes: pd.DataFrame | None = None,
        item_attributes: pd.DataFrame | None = None,
        links: Mapping[str, pd.DataFrame] | None = None,
    ) -> "Interactions":
        """The same log with more side information; a name given again replaces the old table."""
        added = Side.from_frames(
            {"user": self.users, "item": self.items},
            {"user": user_attributes, "item": item_attributes},
            {} if links is None else links,
        )
        return replace(self, side=self.side.updated(added))

    def user_features(self) -> sparse.csr_array:
        """A float32 row per user code; `side.user_attributes.names` names the columns."""
        return self.side.get("user_attributes").aligned(self.users)

    def item_features(self) -> sparse.csr_array:
        """A float32 row per item code; `side.item_attributes.names` names the columns."""
        return self.side.get("item_attributes").aligned(self.items)

    def link_matrix(self, name: str) -> sparse.csr_array:
        """A link's float32 weights, by user or item code. Categories keep their own order."""
        return self.side.get(name).aligned(self.users, self.items)

    def __len__(self) -> int:
        return len(self.user_codes)

    def __repr__(self) -> str:
        has = [name for name in ("ratings", "times", "weights") if getattr(self, name) is not None]
        if self.min_rating is not None:
            has.append(f"min_rating={self.min_rating}")
        extras = ", ".join([*has, *sorted(self.side.names)])
        size = f"{len(self):,} rows, {len(self.users):,} users, {len(self.items):,} items"
        return f"<Interactions: {size}{'; ' if extras else ''}{extras}>"
