"""What a row means: the options that say so, kinds of event, and the notes on what is not liked."""

import logging
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from enmf.errors import InputError, Option
from enmf.interactions.rows import Rows
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Floats, Ints

logger = logging.getLogger("enmf")

ROLES = ("user", "item", "rating", "time", "weight", "event")
_OF_KINDS = ("event_weights", "consumed")
_MOST_KINDS = 50  # A column with more values than this holds something else.


class Reading:
    """The options of one call, over those of an earlier log. Only the first must fit the data."""

    def __init__(self, earlier: Mapping[str, Any] | None, **options: Any) -> None:
        self._given = {name: value for name, value in options.items() if value is not None}
        if "event_weights" in self._given:
            self._given["event_weights"] = _checked_weights(self._given["event_weights"])
        if "consumed" in self._given:
            self._given["consumed"] = list(map(str, Vocabulary.factorize(options["consumed"])[0]))
        self._all = {**(earlier or {}), **self._given}

    @property
    def settings(self) -> dict[str, Any]:
        """The fields of the log, but for `min_rating`. Positions fit one file only, and go."""
        choices = {
            name: value
            for name, value in self._all.items()
            if name not in ROLES
            or value is False
            or (isinstance(value, str) and not value.isdecimal())
        }
        return {"choices": choices, "weight_scale": self._all.get("weight_scale", "log")}

    @property
    def wanted(self) -> list[str]:
        """The names and positions of the chosen columns."""
        return [str(one) for role in ROLES if (one := self._all.get(role, False)) is not False]

    @property
    def uses_kinds(self) -> bool:
        return any(name in self._all for name in _OF_KINDS)

    def chosen(self, has_column: Callable[[str], bool]) -> dict[str, Any]:
        columns = {role: self._all.get(role) for role in ROLES}
        for role, column in columns.items():
            if column and role not in self._given and not has_column(column):
                columns[role] = None
        return columns

    def require_no_kinds(self, columns: Callable[[], str]) -> None:
        """For a table without an event column."""
        if given := [name for name in _OF_KINDS if name in self._given]:
            problem = f" needs a column of kinds of event; choose one of {columns()} with "
            raise InputError(Option(given[0]), problem, Option("event"))

    def note_unused_kinds(self, name: Any, kinds: list[str]) -> None:
        if len(kinds) <= _MOST_KINDS or "event" in self._given:
            logger.warning(
                "The column %r is not used, so every kind of event (such as %.100s) counts alike "
                "and keeps its item out of the user's lists; see %s and %s",
                *(name, ", ".join(kinds), *map(Option, _OF_KINDS)),
            )

    def of_kinds(self, kinds: Vocabulary, codes: Ints, amounts: Floats | None) -> dict[str, Any]:
        """The `weights` and `consumed` of events, from their kinds and their own weights."""
        fields: dict[str, Any] = {}
        names, worth = list(map(str, kinds)), self._all.get("event_weights")
        if worth is not None:
            if lacking := [name for name in names if name not in worth]:
                problem = f" lacks {repr(lacking)[1:-1]:.200}; a weight of 0 is seen but not liked"
                raise InputError(Option("event_weights"), problem)
            weights = np.array([worth[name] for name in names], np.float32)[codes]
            if amounts is not None:  # A refund of -1 pieces is not a purchase.
                weights *= np.where(weights < 0, np.abs(amounts), amounts)
            fields["weights"] = weights
        if "consumed" in self._all:
            for name in set(self._given.get("consumed", ())).difference(names, worth or ()):
                problem = f" names {name!r}, but the kinds of event are {repr(names)[1:-1]:.200}"
                raise InputError(Option("consumed"), problem)
            fields["consumed"] = np.array([one in self._all["consumed"] for one in names])[codes]
        return fields


def report_returns(events: Rows) -> None:
    if events.weights is not None and (returns := np.count_nonzero(events.weights < 0)):
        logger.warning("Netted %s returns (rows with a negative weight)", f"{returns:,}")


def report(log: Rows, events: int, *ways: Option) -> None:
    """Say what became of the events, and what a ranking model will make of the rows."""
    if len(log) < events:
        note = "Merged %s of %s rows that repeat a user-item pair (latest rating, summed weights)"
        logger.warning(note, f"{events - len(log):,}", f"{events:,}")
    if log.rated is not None:
        unrated = np.count_nonzero(~log.rated)
        logger.warning("%s pairs have no rating: seen, but unrated", f"{unrated:,}")
    if not logger.isEnabledFor(logging.INFO):
        return
    if log.liked is not None:
        why = "is 0 or less" if log.min_rating is None else "is too low"
        note = "%s of %s pairs are not likes to a ranking model, as their rating or net weight %s"
        logger.info(note, f"{np.count_nonzero(~log.liked):,}", f"{len(log):,}", why)
    if log.ratings is not None and log.min_rating is None:
        low = log.ratings.min(where=log.ratings > 0, initial=np.inf)
        high = np.fmax.reduce(log.ratings, initial=0)
        if low < high:
            note = "To a ranking model every row with a value from %g to %g is a like, and all "
            note += "count the same; %s sets the least rating that is one"
            note += "".join(", and %s uses them as counts" for _ in ways)
            logger.info(note, low, high, Option("min_rating"), *ways)


def _checked_weights(weights: Any) -> dict[str, float]:
    if not isinstance(weights, Mapping) or not all(
        isinstance(one, numbers.Real) and abs(float(one)) < 1e30 for one in weights.values()
    ):
        example = Option("event_weights", {"view": 1, "buy": 10})
        raise InputError("each kind of event needs a finite number, as in ", example)
    return dict(zip(map(str, Vocabulary(weights)), map(float, weights.values()), strict=True))
