"""Any scorer as a model of ratings: clipped to their scale, and with answers for unknown IDs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from enmf.kernels.search import Candidates, ItemIndex, TopK
from enmf.ranking.rating.sittings import Sittings
from enmf.ranking.rating_scale import row_biases
from enmf.ranking.scorers import Scorer, require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Ratings(Scorer):
    """In `pairs`, the code of an unknown user or item is -1."""

    data: TrainingSet
    unclipped: Scorer
    """The model's own scores. Lists are ordered by them, and so keep their order at the top."""
    scores_untrained: bool = False
    """Whether those are good for IDs of the log that have no training ratings."""
    biases: tuple[Floats, Floats] | None = None
    """Users' and items' standardised biases, if not those that the ratings alone suggest."""
    newcomers: TrainingSet | None = None
    """The users, if they are not those of `data`."""
    from_attributes: bool = False
    """Whether the model has placed the IDs without ratings by their attributes."""
    sittings: Sittings | None = None

    def fallback(self, users: Ints, items: Ints) -> Floats:
        """The mean plus whichever biases are known."""
        user_biases, item_biases = self._padded_biases
        return self.data.scale.restore(user_biases[users] + item_biases[items])

    def pairs(self, users: Ints, items: Ints, seconds: Ints | None = None) -> Floats:
        """`seconds` are the times at which the ratings are given, if those are known."""
        return self.data.scale.clip(self._centres(users, items, seconds))

    def rows(self, users: Ints) -> Floats:
        rows = self.unclipped.rows(users)
        if self.untrained_items is not None:
            rows = np.where(self.untrained_items, self.usual_ratings[users], rows)
        return self.data.scale.clip(rows)

    def top_k(self, users: Ints, candidates: Candidates) -> TopK:
        """An item without ratings scores the user's usual rating."""
        if (untrained := self.untrained_items) is None:
            items, scores = self.unclipped.top_k(users, candidates)
        else:
            own = self.unclipped.top_k(users, candidates.among(~untrained))
            rest = self._alike.search(self.usual_ratings, users, candidates.among(untrained))
            items, scores = np.hstack([own.items, rest.items]), np.hstack([own.scores, rest.scores])
            order = np.argsort(-scores, axis=1, kind="stable")[:, : own.items.shape[1]]
            items, scores = (
                np.take_along_axis(items, order, 1),
                np.take_along_axis(scores, order, 1),
            )
        return TopK(items, self.data.scale.clip(scores))

    def intervals(
        self, users: Ints, items: Ints, spreads: float, seconds: Ints | None = None
    ) -> dict[str, Floats]:
        """Each pair's `prediction`, and the `lower` and `upper` ratings so many spreads away."""
        scale, known = self.data.scale, (users >= 0) & (items >= 0)
        centres = self._centres(users, items)
        variances = np.ones(len(users), np.float32)  # Of all ratings, for an unknown ID.
        standardised = scale.standardise(centres[known])
        variances[known] = self.unclipped.variances(users[known], items[known], standardised)
        reach = scale.spread * spreads * np.sqrt(variances)
        centres = centres if seconds is None else self._centres(users, items, seconds)
        bounds = {"prediction": centres, "lower": centres - reach, "upper": centres + reach}
        return {name: scale.clip(ratings) for name, ratings in bounds.items()}

    def for_newcomers(self, newcomers: TrainingSet) -> Scorer:
        theirs = self.unclipped.for_newcomers(newcomers)
        scorer = Ratings(self.data, theirs, self.scores_untrained, self.biases, newcomers)
        if self.untrained_items is not None:
            vars(scorer)["_alike"] = self._alike
        vars(scorer)["untrained_items"] = self.untrained_items
        return scorer

    def new_items(self) -> Ints:
        if not self.from_attributes or (table := self.data.item_attributes) is None:
            return super().new_items()
        return np.flatnonzero(table.filled & ~self.data.trained_items)

    def similarity(self, role: str) -> Scorer:
        return self.unclipped.similarity(role)

    def explain(self, user: int, item: int) -> dict[str, Any]:
        return self.unclipped.explain(user, item)

    def check(self, shape: tuple[int, int]) -> None:
        self.unclipped.check(shape)
        if self.sittings is not None:
            self.sittings.check(self.data.seen)
        require_shapes(*zip(self.biases or (), [shape[:1], shape[1:]], strict=False))

    @cached_property
    def untrained_items(self) -> Mask | None:
        """The items that the model cannot score itself, if there are any."""
        untrained = ~self.data.trained_items
        return untrained if untrained.any() and not self.scores_untrained else None

    def _centres(self, users: Ints, items: Ints, seconds: Ints | None = None) -> Floats:
        known = (users >= 0) & (items >= 0)
        if not self.scores_untrained:
            known &= (self.newcomers or self.data).trained_users[users] & self.data.trained_items[
                items
            ]
        ratings = np.empty(len(users), np.float32)
        ratings[known] = self.unclipped.pairs(users[known], items[known])
        if self.sittings is not None and seconds is not None and known.any():
            given = users[known], items[known], seconds[known]
            ratings[known] += self.sittings.changes(self.data, self.unclipped, *given)
        if not known.all():
            ratings[~known] = self.fallback(users[~known], items[~known])
        return ratings

    @cached_property
    def _padded_biases(self) -> tuple[Floats, Floats]:
        scale = self.data.scale
        users, items = self.biases or scale.biases
        if self.newcomers is not None:
            ratings = scale.standardise(self.newcomers.ratings)
            users = row_biases(self.newcomers.seen, ratings, items, scale.shrinkage[0])
        return np.append(users, np.float32(0)), np.append(items, np.float32(0))

    @cached_property
    def usual_ratings(self) -> Floats:
        """A column with each user's rating for an item of which nothing is known."""
        return self.data.scale.restore(self._padded_biases[0][:-1, None])

    @cached_property
    def _alike(self) -> ItemIndex:
        return ItemIndex(np.ones((len(self.data.items), 1), np.float32))


def predictor(scorer: Scorer, seconds: Ints | None) -> Callable[[Ints, Ints], Floats]:
    """`scorer.pairs`, for pairs with these times."""
    return partial(scorer.pairs, seconds=seconds) if isinstance(scorer, Ratings) else scorer.pairs
