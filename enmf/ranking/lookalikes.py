"""Scores for people without a history, from the users whose attributes are like theirs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError, Option
from enmf.interactions import Attributes, Side
from enmf.interactions.encoder import Block, Encoder
from enmf.ranking.factors import Factors
from enmf.ranking.rating.scorer import Ratings
from enmf.ranking.scorers import Scorer, Unsupported
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats

_MOST_FEATURES, _MOST_AXES = 1000, 48
_CHOOSERS_FOR_A_TASTE = 5


class Regression:
    """A linear map from attributes to any targets, which keeps only what stands above chance.

    Along axes that are uncorrelated over the rows, each slope is found alone, and is shrunk by the
    share of its square that noise would give.
    """

    def __init__(self, table: Attributes, weights: Floats, targets: Any) -> None:
        """`targets`, dense or sparse, has a row for each of the table's; `weights` may be 0."""
        self._encoder = Encoder(table)
        weights = (weights * table.filled).astype(np.float32)
        weights /= max(float(weights.sum()), 1e-30)
        features = sparse.hstack(self._encoder.blocks, "csr")
        self._kept = np.argsort(-(weights @ abs(features)), kind="stable")[:_MOST_FEATURES]
        features = features[:, self._kept]
        self._centre = weights @ features
        scatter = (features.T @ (features * weights[:, None])).toarray().astype(float)
        sizes, axes = np.linalg.eigh(scatter - np.outer(self._centre, self._centre))
        used = np.flatnonzero(sizes > 1e-4)[-_MOST_AXES:]
        self._axes = (axes[:, used] / np.sqrt(sizes[used])).astype(np.float32)

        self.own = self._along_axes(self._encoder.blocks, table)
        """The table's rows along the axes, and a last column of ones."""
        pulls = self.own * weights[:, None]
        slopes = (targets.T @ pulls).T
        mean = slopes[-1]
        errors = (targets * targets).sum(axis=1) - 2 * (targets @ mean) + mean @ mean
        trust = 1 - errors @ pulls**2 / np.square(slopes).sum(axis=1).clip(1e-30)
        trust[-1] = 1
        self.slopes: Floats = (slopes * trust.clip(0)[:, None]).astype(np.float32)
        """At [axis, target]. The last row is the targets' mean."""

    def __call__(self, rows: Attributes) -> Floats:
        """`own` for other rows."""
        return self._along_axes(self._encoder(rows), rows)

    def _along_axes(self, blocks: list[Block], rows: Attributes) -> Floats:
        features = sparse.hstack(blocks, "csr")[:, self._kept]
        places = (features @ self._axes - self._centre @ self._axes) * rows.filled[:, None]
        return np.column_stack([places, np.ones(len(places), np.float32)])


class Lookalikes:
    def __init__(self, data: TrainingSet, scorer: Scorer, popular: Factors) -> None:
        if (table := data.side.user_attributes) is None or not can_use_attributes(data, scorer):
            advice = Option("side", "user_attributes=FILE", "with_side(user_attributes=...)")
            problem = (
                "has not learned from user attributes; enmf-hybrid and userreg-bayes do, with "
            )
            raise Unsupported(problem, advice)
        self._data, self._scorer, users = data, scorer, data.users.codes_of(table.ids)
        if isinstance(scorer, Ratings):
            factors = scorer.unclipped
            assert isinstance(factors, Factors)
            rows, self._items = factors.balanced()
            self._regression = Regression(table, data.seen.counts[users] ** 0.5, rows[users])
            self._items = self._items @ self._regression.slopes.T
            # Attributes move a prediction away from that for someone of whom nothing is known.
            rated = np.flatnonzero(data.trained_items)
            self._items[rated, -1] = scorer.fallback(np.full_like(rated, -1), rated)
        else:
            # How much likelier than usual each item is to be chosen, times its popularity.
            choices = data.positives.take_rows(users)
            self._regression = Regression(table, choices.counts.clip(1) ** -0.5, choices.matrix())
            slopes = self._regression.slopes
            lifts = slopes / (slopes[-1] + _CHOOSERS_FOR_A_TASTE / max(len(users), 1))
            lifts[-1] = 1
            ever = data.popularity[:, None] / np.count_nonzero(data.trained_users)
            self._items = np.ascontiguousarray(lifts.T * np.sqrt(popular.items * ever), np.float32)
        self._search = Factors(self._items[:0], self._items)

    def read(self, given: Any) -> Attributes:
        """A frame, or `{user: {attribute: value}}`, as the stored table was read."""
        known = self._data.side.user_attributes
        assert known is not None
        if isinstance(given, Mapping):
            if not all(isinstance(row, Mapping) for row in given.values()):
                raise InputError("user_attributes must be a frame or {user: {attribute: value}}")
            people = pd.Index(list(given), name="user")
            given = pd.DataFrame(list(given.values()), people, dtype=object)
        ids = {"user": self._data.users, "item": self._data.items}
        side = Side.from_frames(ids, {"user": given, "item": None}, {}, self._data.side)
        rows: Attributes = side.get("user_attributes")
        if strange := [name for name in rows.columns if name not in known.columns]:
            problem = f" can have the attributes {list(known.columns)}, not {strange[0]!r:.60}"
            raise InputError(Option("user_attributes"), problem)
        return rows

    def scorer(self, people: Attributes) -> Scorer:
        """Whose users are the table's rows."""
        scorer = self._search.for_users(self._regression(people))
        if not isinstance(self._scorer, Ratings):
            return scorer
        nobody = TrainingSet.without_rows(people.ids, self._data.items)
        unrated = replace(nobody, ratings=np.empty(0, np.float32))
        return replace(self._scorer, unclipped=scorer, newcomers=unrated, sittings=None)


def can_use_attributes(data: TrainingSet, scorer: Scorer) -> bool:
    learned = not isinstance(scorer, Ratings) or scorer.from_attributes
    return learned and data.side.user_attributes is not None
