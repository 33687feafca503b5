"""The scorer that lists items without a history beside the others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from enmf.hybrid.signals.kinds import unit
from enmf.hybrid.signals.likeness import ATTRIBUTES
from enmf.kernels.cells import Cells
from enmf.kernels.search import Candidates, TopK, tie_ranks, top_k_in_blocks
from enmf.ranking.factors import Factors
from enmf.ranking.scorers import Scorer, require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

NEW_ITEM = "new item"


@dataclass(frozen=True, eq=False)
class Matches:
    """What attributes tell of some items. A user's score for one is

    level + weights[0] * taste + weights[1] * sqrt(votes of their history / sqrt(its length))
    """

    from_taste: Floats
    """Turns ENMF's user vectors into the space of `vectors`."""
    vectors: Floats
    """The direction that each item's vector is expected to have. It is longer if that is surer."""
    voters: Cells
    """At [any item, one of these], if the first is among those most like the second."""
    votes: Floats
    weights: tuple[float, float] = (1.0, 1.0)
    level: float = 0.0

    def parts(self, tastes: Floats, histories: Cells) -> tuple[Floats, Floats]:
        """The taste and the root of the votes, each at [user, item]."""
        places, width = self.voters.positions(histories.columns), len(self.vectors)
        owners = histories.rows.repeat(self.voters.counts[histories.columns]).astype(np.int64)
        cells = owners * width + self.voters.columns[places]
        votes = np.bincount(cells, self.votes[places], len(tastes) * width).astype(np.float32)
        roots = np.sqrt(votes, out=votes).reshape(-1, width)
        roots *= self.by_length(histories)
        return self.directions(tastes) @ self.vectors.T, roots

    @staticmethod
    def by_length(histories: Cells) -> Floats:
        return histories.counts.clip(1)[:, None].astype(np.float32) ** -0.25

    def directions(self, tastes: Floats) -> Floats:
        return unit(tastes @ self.from_taste)

    def scores(self, tastes: Floats, histories: Cells) -> Floats:
        taste, roots = self.parts(tastes, histories)
        scores: Floats = self.level + self.weights[0] * taste + self.weights[1] * roots
        return scores


@dataclass(frozen=True, eq=False)
class WithNewItems(Scorer):
    data: TrainingSet
    usual: Scorer
    """For the items with a history."""
    items: Ints
    """The others that have attributes, in the order of `matches`."""
    matches: Matches

    def new_items(self) -> Ints:
        return self.items

    def rows(self, users: Ints) -> Floats:
        rows = np.array(self.usual.rows(users))
        rows[:, self.items] = self._new.rows(users)
        return rows

    def pairs(self, users: Ints, items: Ints) -> Floats:
        scores, places = np.empty(len(users), np.float32), self.places[items]
        for scorer, some, codes in (
            (self.usual, places < 0, items),
            (self._new, places >= 0, places),
        ):
            if some.any():
                scores[some] = scorer.pairs(users[some], codes[some])
        return scores

    def top_k(self, users: Ints, candidates: Candidates) -> TopK:
        old = self.usual.top_k(users, candidates.among(self._is_old))
        allowed = None if candidates.allowed is None else candidates.allowed[self.items]
        if allowed is not None and not allowed.any():
            return old
        barred = candidates.excluded.take_rows(candidates.rows_of(users))
        places = self.places[barred.columns]
        keys = (barred.rows * np.int64(len(self.items)) + places)[places >= 0]
        excluded = Cells.of_keys(keys, (len(users), len(self.items)))
        among_new = Candidates(candidates.k, excluded, allowed, np.arange(len(users)))
        new = top_k_in_blocks(self._new.rows, users, among_new)
        items = np.hstack([old.items, np.where(new.items < 0, -1, self.items[new.items])])
        scores = np.where(items < 0, -np.inf, np.hstack([old.scores, new.scores]))
        order = np.lexsort([-tie_ranks(len(self.places))[0][items], -scores])
        best = np.arange(len(users))[:, None], order[:, : old.items.shape[1]]
        return TopK(items[best], scores[best])

    def for_newcomers(self, newcomers: TrainingSet) -> WithNewItems:
        return self._for(newcomers, self.usual.for_newcomers(newcomers))

    def with_recent(self, users: Ints, recent: TrainingSet, both: TrainingSet) -> WithNewItems:
        return self._for(both, self.usual.with_recent(users, recent, both))

    def vectors(self) -> Factors:
        """ENMF's, with the expected vector for each new item."""
        factors, matches = self.factors, self.matches
        whitened = np.linalg.solve(matches.from_taste, factors.items[self.data.trained_items].T)
        items, length = factors.items.copy(), np.linalg.norm(whitened, axis=0).mean()
        items[self.items] = length * matches.vectors @ matches.from_taste.T
        return replace(factors, items=items)

    def similarity(self, role: str) -> Scorer:
        """A new item counts as less similar to others the less sure its vector is."""
        if role == "user":
            return self.usual.similarity(role)
        cosines: Any = self.vectors().similarity(role)
        sureness = np.ones((len(self.places), 1), np.float32)
        sureness[self.items, 0] = np.linalg.norm(self.matches.vectors, axis=1).clip(max=1) ** 0.5
        return replace(cosines, items=cosines.items * sureness)

    def explain(self, user: int, item: int) -> dict[str, Any]:
        """A new item's score is its `level`, the taste for it, and the votes of similar items."""
        if (place := self.places[item]) < 0:
            parts = self.usual.explain(user, item)
            return {"signal": np.full(len(parts["item"]), "taste", object)} | parts
        matches, history = self.matches, self.data.positives.take_rows(np.array([user]))
        taste, root = (one[0, place] for one in matches.parts(self.factors.users[[user]], history))
        found = matches.voters.find(history.columns, np.full(len(history), place))
        votes = matches.votes[found[found >= 0]]
        by_item = matches.weights[1] * root * votes / votes.sum()
        return {
            "signal": np.array([NEW_ITEM, "taste", *[ATTRIBUTES] * len(votes)], object),
            "item": np.append([-1, -1], history.columns[found >= 0]),
            "contribution": np.array([matches.level, matches.weights[0] * taste, *by_item], "f"),
        }

    def check(self, shape: tuple[int, int]) -> None:
        self.usual.check(shape)
        matches, count, dim = self.matches, len(self.items), self.factors.items.shape[1]
        require_shapes(
            (matches.from_taste, (dim, dim)),
            (matches.vectors, (count, dim)),
            (matches.voters, (shape[1], count)),
            (matches.votes, (len(matches.voters),)),
        )
        if not 0 <= self.items.min() <= self.items.max() < shape[1]:
            raise ValueError("the new items do not match the IDs")

    @cached_property
    def factors(self) -> Factors:
        """ENMF's own."""
        factors = self.usual.vectors()
        assert isinstance(factors, Factors)
        return factors

    @cached_property
    def _new(self) -> _Matched:
        return _Matched(self.matches, self.factors.users, self.data.positives)

    @cached_property
    def places(self) -> Ints:
        """Each item's place among the new ones, or -1."""
        places = np.full(len(self.data.items), -1, np.int32)
        places[self.items] = np.arange(len(self.items))
        return places

    @cached_property
    def _is_old(self) -> Any:
        return self.places < 0

    def _for(self, people: TrainingSet, usual: Scorer) -> WithNewItems:
        scorer = replace(self, data=people, usual=usual)
        vars(scorer).update(places=self.places, _is_old=self._is_old)
        return scorer


@dataclass(frozen=True, eq=False)
class _Matched(Scorer):
    """Its items are the new ones alone."""

    matches: Matches
    tastes: Floats
    histories: Cells

    def rows(self, users: Ints) -> Floats:
        return self.matches.scores(self.tastes[users], self.histories.take_rows(users))
