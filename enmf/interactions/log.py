"""`Interactions`: who interacted with what."""

import numbers
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError, Option
from enmf.interactions import periods as calendar
from enmf.interactions import splits
from enmf.interactions.checksum import checksum
from enmf.interactions.cuts import cut
from enmf.interactions.matrices import check_axes, matrix_fields
from enmf.interactions.meaning import Reading, report, report_returns
from enmf.interactions.reading.columns import Column
from enmf.interactions.reading.files import Paths
from enmf.interactions.reading.formats import Dialect
from enmf.interactions.reading.frames import is_frame, table_of
from enmf.interactions.reading.reader import Reader
from enmf.interactions.repeats import joined, merged, unmerged
from enmf.interactions.rows import Rows, mask_of
from enmf.interactions.side import Side
from enmf.interactions.times import Times, cut_point
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Mask

Halves = tuple["Interactions", "Interactions"]
Ids = tuple[Vocabulary | None, Vocabulary]


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Rows):
    """An immutable log with one row per distinct user-item pair, in the order of its source.

    >>> log = Interactions.from_frame(pd.DataFrame({"user": ["a", "a"], "item": ["tea", "mug"]}))
    >>> train, test = log.split_last(by="row")
    >>> test.to_frame()["item"].tolist()
    ['mug']
    """

    side: Side = field(default_factory=Side)
    choices: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The part of `reading` that is not a field of its own."""

    @classmethod
    def read(
        cls,
        path: Paths,
        *,
        user: Column = None,
        item: Column = None,
        rating: Column = None,
        time: Column = None,
        weight: Column = None,
        event: Column = None,
        min_rating: float | None = None,
        weight_scale: str | None = None,
        event_weights: Mapping[Any, float] | None = None,
        consumed: Collection[Any] | None = None,
        format: str = "table",
        encoding: str | None = None,
        sep: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        quotes: bool | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Interactions:
        """A log from delimited text or JSON Lines (either may be compressed), Parquet or xlsx.

        Args:
            path: A file, a folder, a pattern such as "logs/*.csv", or a list of these.
            user, item, rating, time, weight, event: A column's name, or its position from 0. By
                default it is found by its usual names; False leaves it out.
            min_rating: Rows rated lower are seen but not liked.
            weight_scale: "log", the default, or "raw"; see `positive_weights`.
            event_weights: What each kind of event counts, as in {"view": 1, "buy": 10}.
            consumed: The kinds of event that keep an item out of the user's lists; by default all.
            format: "lists" reads lines of a user followed by their items. In "counted", each line
                is a user, and starts with the number of its items.
            encoding: Of a text file; UTF-8 by default.
            sep, header, sheet, quotes, decimal, day_first: Found from the file by default. Where
                it could be read in two ways, the error names the one to pass.
            reading: An earlier log's `reading`, for the options that are not given and that fit.
        """
        columns = {"user": user, "item": item, "rating": rating, "time": time, "weight": weight}
        kinds = {"event": event, "event_weights": event_weights, "consumed": consumed}
        options = Reading(reading, **columns, **kinds, weight_scale=weight_scale)
        dialect = Dialect(encoding, sep, header, sheet, quotes, format)
        fields = Reader(options, decimal, day_first).read_files(path, dialect)
        return cls(**fields, **options.settings)._settled(min_rating)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        user: Column = None,
        item: Column = None,
        rating: Column = None,
        time: Column = None,
        weight: Column = None,
        event: Column = None,
        min_rating: float | None = None,
        weight_scale: str | None = None,
        event_weights: Mapping[Any, float] | None = None,
        consumed: Collection[Any] | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Interactions:
        """A log from a frame of pandas or Polars, or any Arrow stream. See `read` for options."""
        columns = {"user": user, "item": item, "rating": rating, "time": time, "weight": weight}
        kinds = {"event": event, "event_weights": event_weights, "consumed": consumed}
        options = Reading(reading, **columns, **kinds, weight_scale=weight_scale)
        fields = Reader(options, decimal, day_first).read_table(table_of(frame))
        return cls(**fields, **options.settings)._settled(min_rating)

    @classmethod
    def from_sparse(
        cls,
        matrix: Any,
        *,
        values: str | None = None,
        min_rating: float | None = None,
        weight_scale: str | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Interactions:
        """A log from a users-by-items matrix, whose row and column numbers become the IDs.

        Each stored value is a rating or, with `values="weight"`, a weight.
        """
        settings = Reading(reading, values=values, weight_scale=weight_scale).settings
        fields = matrix_fields(matrix, settings["choices"].get("values", "rating"))
        log = cls(**fields, **settings)._with_least(min_rating)
        report(log, len(log), Option("values", "weight", 'from_sparse(matrix, values="weight")'))
        return log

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
    ) -> Interactions:
        """A log from the codes of distinct pairs, without checks."""

        def typed(values: Any, dtype: type) -> Any:
            return None if values is None else np.ascontiguousarray(values, dtype)

        codes = typed(user_codes, np.int32), typed(item_codes, np.int32)
        values = typed(ratings, np.float32), typed(times, np.int64), typed(weights, np.float32)
        return cls(users, items, *codes, *values, **settings)

    @classmethod
    def coerce(
        cls, data: Any, reading: Mapping[str, Any] | None = None, ids: Ids | None = None
    ) -> Interactions:
        """An `Interactions`, a frame or a SciPy sparse matrix, as an `Interactions`.

        Args:
            reading: That of an earlier log. It applies wherever it fits the data. An
                `Interactions` has been read already, and only takes a `min_rating` that it lacks.
            ids: The users and items that a matrix's numbers must stand for. The users are None
                where its rows are new people.
        """
        if isinstance(data, Interactions):
            least = (reading or {}).get("min_rating")
            lacks = least is not None and data.ratings is not None and data.min_rating is None
            return replace(data, min_rating=least) if lacks else data
        if is_frame(data):
            return cls.from_frame(data, reading=reading)
        if sparse.issparse(data):
            if ids is not None and data.ndim == 2:
                check_axes(data.shape, *ids)
            return cls.from_sparse(data, reading=reading)
        raise InputError(
            "expected an Interactions, a DataFrame or a SciPy sparse matrix, got "
            f"{type(data).__name__}; Interactions.read(path) reads a file"
        )

    def alike(self, data: Any) -> Interactions:
        """Data that goes with this log, such as its test part, read in the same way."""
        return self.coerce(data, self.reading, (self.users, self.items))

    def _settled(self, min_rating: float | None) -> Interactions:
        """The log of these raw events, whose arrays it takes over."""
        report_returns(self)
        log = merged(self, reuse=True)._with_least(min_rating)
        report(log, len(self))
        return log

    def _with_least(self, min_rating: float | None) -> Interactions:
        """With this `min_rating`, or else with that of the earlier reading."""
        if min_rating is not None:
            return self.with_min_rating(min_rating)
        return self.coerce(self, self.choices)

    @property
    def reading(self) -> dict[str, Any]:
        """The options that said which column is which and what a row means, ready for JSON.

        A model keeps them, to read later data in the same way: see `coerce`.
        """
        reading = dict(self.choices)
        if self.ratings is not None:
            reading["min_rating"] = self.min_rating
        reading["weight_scale"] = None if self.weight_scale == "log" else self.weight_scale
        return {name: value for name, value in reading.items() if value is not None}

    def events(self) -> Self:
        """One row for each event, in the source's order, so that a pair can occur several times.

        `times`, `weights`, `liked` and `consumed` are then those of the single event. A log without
        times keeps no events, and gives its own rows.
        """
        return unmerged(self)

    def with_min_rating(self, min_rating: float | None) -> Interactions:
        """The same log, in which lower ratings are seen but not liked."""
        if min_rating is not None and (
            not isinstance(min_rating, numbers.Real) or np.isnan(float(min_rating))
        ):
            raise InputError(Option("min_rating"), f" must be a number, not {min_rating!r}")
        if min_rating is not None and self.ratings is None:
            raise InputError(
                Option("min_rating"), " needs a rating column; name it with ", Option("rating")
            )
        log = replace(self, min_rating=None if min_rating is None else float(min_rating))
        if min_rating is not None and log.liked is not None and not log.liked.any():
            raise InputError("no rating reaches ", Option("min_rating", min_rating))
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

    def concat(self, other: Any) -> Interactions:
        """These rows followed by those of `other`; a pair that is in both becomes one row."""
        other = self.alike(other)
        return replace(joined(self, other), side=other.side.updated(self.side))

    def filter(self, min_user: int = 1, min_item: int = 1, *, repeat: bool = True) -> Interactions:
        """Drop items, then users, with too few rows, until none is left or (`repeat=False`) once.

        IDs that are left without a row are dropped as well.
        """
        return self.take(splits.frequent_rows(self, min_user, min_item, repeat)).without_idle_ids()

    def without_idle_ids(self) -> Interactions:
        """The same rows, less the users and items that are in none of them."""
        users, items = (
            ids if (used := mask_of(codes, len(ids))).all() else Vocabulary.trusted(ids.ids[used])
            for ids, codes in ((self.users, self.user_codes), (self.items, self.item_codes))
        )
        return self.reindexed(users, items)

    def split_last(self, by: str = "time", seed: int = 0) -> Halves:
        """Hold out one liked item of each user who has two or more: (the rest, the held rows).

        `by` is "time" (ties follow row order), "row" or "random". With "basket" it holds out all
        the events of the user's last moment, so a pair that recurs can be in both parts.
        """
        if by == "basket":
            return cut(self, splits.last_baskets(self.events()))
        return self._halves(splits.last_rows(self, by, seed))

    def split_random(self, share: float, seed: int = 0) -> Halves:
        """Hold out a random share of all rows: (the rest, the held rows)."""
        return self._halves(splits.random_rows(len(self), share, seed))

    def split_at(self, time: Any) -> Halves:
        """(The events before `time`, those from then on), for a Unix time, a date or ISO text.

        Events are cut before repeats are merged, so a pair that recurs can be in both parts.
        """
        start = cut_point(time, Times(splits.times_of(self.events()), self.ticks_per_second))
        return cut(self, start)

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
        before, after = cut(self, start)
        return before, cut(after, end)[0]

    def _halves(self, held: Mask) -> Halves:
        return self.take(~held), self.take(held)

    def with_side(
        self,
        user_attributes: pd.DataFrame | None = None,
        item_attributes: pd.DataFrame | None = None,
        links: Mapping[str, pd.DataFrame] | None = None,
    ) -> Interactions:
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

    def __repr__(self) -> str:
        has = list(self.values)
        if self.min_rating is not None:
            has.append(f"min_rating={self.min_rating}")
        extras = ", ".join([*has, *sorted(self.side.names)])
        size = f"{len(self):,} rows, {len(self.users):,} users, {len(self.items):,} items"
        return f"<Interactions: {size}{'; ' if extras else ''}{extras}>"
