"""Scores for given user-item pairs, and each user's pairs in the order of those scores."""

import logging
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions import Interactions, Vocabulary, pair_columns
from enmf.interactions.reading.frames import as_frame
from enmf.interactions.reading.names import role_of
from enmf.kernels.search import tie_ranks
from enmf.ranking.conditions import Quotas, Tally, meeting
from enmf.ranking.lists import RECOMMENDATIONS, as_list, frame_of
from enmf.ranking.rating.scorer import Ratings
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

logger = logging.getLogger("enmf")


class GivenPairs:
    """A frame with a user and an item column, a log, or `{user: [items]}`, in a model's codes."""

    def __init__(self, given: Any, data: TrainingSet) -> None:
        self._ids: tuple[Any, ...]
        if isinstance(given, Mapping):
            listed = list(map(as_list, given.values()))
            owners = np.repeat(np.arange(len(listed)), list(map(len, listed)))
            users, (items, codes) = Vocabulary(list(given)), Vocabulary.factorize([*chain(*listed)])
            if (codes < 0).any():
                raise InputError("an item's ID is empty")
            self._ids = users.column(owners), items.column(codes)
            self.frame = frame_of(RECOMMENDATIONS[:2], self._ids)
            self.users = data.users.encode(list(users))[owners]
            self.items = data.items.encode(list(items))[codes]
        else:
            self.frame = as_frame(given.to_frame() if hasattr(given, "to_frame") else given)
            names = {role: data.reading.get(role) for role in ("user", "item")}
            named = {role: one for role, one in names.items() if one and one in self.frame}
            self._ids = tuple(map(_values, pair_columns(self.frame, **named)))
            self.users, self.items = map(
                Vocabulary.encode, (data.users, data.items), self._ids, strict=True
            )
        self._data = data
        self._known, self._count = (self.users >= 0) & (self.items >= 0), len(data.items)

    def scores(self, scorer: Scorer, on_unknown: str) -> Floats:
        if on_unknown not in ("raise", "empty"):
            raise InputError(f"on_unknown must be 'raise' or 'empty', not {on_unknown!r}")
        if isinstance(scorer, Ratings):
            return scorer.pairs(*self.for_ratings(), self.seconds(scorer))
        if self._known.all():
            return scorer.pairs(self.users, self.items)
        if on_unknown == "raise":
            first = int(self._known.argmin())
            side = int(self.users[first] >= 0)
            [unknown] = self._ids[side][[first]].tolist()
            problem = f"the {('user', 'item')[side]} {unknown!r} is not in the training data"
            raise InputError(f"{self._unknown()}: {problem}; see ", Option("on_unknown", "empty"))
        logger.warning("%s, and no score", self._unknown())
        scores = np.full(len(self.users), np.nan, np.float32)
        scores[self._known] = scorer.pairs(self.users[self._known], self.items[self._known])
        return scores

    def scores_with(
        self, people: Vocabulary, theirs: Scorer, usual: Scorer, on_unknown: str
    ) -> Floats:
        """`scores`, but by `theirs` for those of `people` who have no history."""
        places, trained = people.encode(self._ids[0]), self._data.trained_users
        strange = (places >= 0) & ((self.users < 0) | ~trained[self.users])
        strange &= (self.items >= 0) | isinstance(theirs, Ratings)
        scores = np.empty(len(places), np.float32)
        scores[strange] = theirs.pairs(places[strange], self.items[strange])
        if not strange.all():
            rest = self.frame[~strange]
            scores[~strange] = GivenPairs(rest, self._data).scores(usual, on_unknown)
        return scores

    def seconds(self, scorer: Ratings) -> Ints | None:
        """The rows' times, if they have any and the scorer has a use for them."""
        if scorer.sittings is None or not len(self.users):
            return None
        frame, known_as = self.frame, self._data.reading.get("time")
        if not (names := [one for one in frame if one == known_as or role_of(one) == "time"]):
            return None
        rows = {"user": np.arange(len(frame)), "item": 0, "time": frame[names[0]].array}
        log = Interactions.from_frame(
            pd.DataFrame(rows), day_first=self._data.reading.get("day_first")
        )
        return None if log.times is None else log.times // log.ticks_per_second

    def for_ratings(self) -> tuple[Ints, Ints]:
        if not self._known.all():
            logger.warning("%s, and are predicted from biases", self._unknown())
        return self.users, self.items

    def ranked(self, scores: Floats, where: Any = None, max_per: Any = None) -> pd.DataFrame:
        """The rows by user, in the order of their first rows, and then best first."""
        owners = pd.factorize(self._ids[0])[0]
        ties = np.where(np.isnan(scores), 0, tie_ranks(self._count)[0][self.items])
        order: Ints = np.lexsort([-ties, -scores, owners])
        if where is not None or max_per is not None:
            order = self._within_rules(order, owners, where, max_per)
        ranks = np.arange(1, len(order) + 1) - np.searchsorted(owners[order], owners[order])
        if tuple((frame := self.frame).columns) == RECOMMENDATIONS[:2]:
            ids = [column[order] for column in self._ids]
            return frame_of(RECOMMENDATIONS, [*ids, scores[order], ranks])
        ordered = frame.iloc[order].assign(score=scores[order], rank=ranks)
        return ordered if any(frame.index.names) else ordered.reset_index(drop=True)

    def _within_rules(self, order: Ints, owners: Ints, where: Any, max_per: Any) -> Ints:
        """An item that the model does not know meets no condition, and is under no limit."""
        table, items = self._data.item_attributes, self.items
        if (met := meeting(where, table)) is not None:
            order = order[met[items[order]] & (items[order] >= 0)]
        if (quotas := Quotas.of(max_per, table)) is None:
            return order
        kept, known = items < 0, order[items[order] >= 0]
        for rows in np.split(known, np.flatnonzero(np.diff(owners[known])) + 1):
            kept[rows[Tally(quotas).admit(items[rows], len(rows))]] = True
        return order[kept[order]]

    def _unknown(self) -> str:
        count = np.count_nonzero(~self._known)
        return f"{count:,} of {len(self._known):,} pairs have an unknown user or item"


def _values(column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
