"""The scorer that calls a model's own `score_pairs`, `score_rows` and `score_newcomers`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from enmf.errors import InputError
from enmf.kernels.search import Candidates, TopK, top_k_in_blocks
from enmf.ops import devices
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

_MOST_WORK = 2e14  # Multiply-adds: a few hours on a small CPU.


def derived[Hook: Callable[..., Any]](hook: Hook) -> Hook:
    """Marks a base class's form of a hook, which follows from the other hooks."""
    vars(hook)["is_derived"] = True
    return hook


def defines(model: Any, hook: str) -> bool:
    return not hasattr(getattr(type(model), hook), "is_derived")


@dataclass(frozen=True, eq=False)
class Network(Scorer):
    model: Any
    newcomers: TrainingSet | None = None
    """The users, if they are not those of the model."""
    factors: Scorer = field(default_factory=Scorer)
    """What compares items, and users."""

    @devices.computing()
    def pairs(self, users: Ints, items: Ints) -> Floats:
        if self.newcomers is not None or not defines(self.model, "score_pairs"):
            return super().pairs(users, items)
        scores, size = np.empty(len(users), np.float32), self.model.pairs_per_call
        for part in (slice(start, start + size) for start in range(0, len(users), size)):
            scores[part] = self.model.score_pairs(users[part].astype(np.int32), items[part])
        return scores

    @devices.computing()
    def rows(self, users: Ints) -> Floats:
        users = users.astype(np.int32)
        if self.newcomers is not None:
            return np.asarray(self.model.score_newcomers(self.newcomers, users))
        if defines(self.model, "score_rows"):
            return np.asarray(self.model.score_rows(users))
        return self.rows_from_pairs(users)

    def rows_from_pairs(self, users: Ints) -> Floats:
        if not defines(self.model, "score_pairs"):
            raise NotImplementedError("a Recommender defines score_pairs or score_rows")
        return self._all_pairs(users, np.arange(self.model.num_items, dtype=np.int32))

    def top_k(self, users: Ints, candidates: Candidates) -> TopK:
        count, allowed = self.model.num_items, candidates.allowed
        self.check_work(len(users), count if allowed is None else int(allowed.sum()))
        if allowed is None or self.newcomers is not None or defines(self.model, "score_rows"):
            return super().top_k(users, candidates)

        def score_allowed(block: Ints) -> Floats:
            scores = np.zeros((len(block), count), np.float32)
            scores[:, allowed] = self._all_pairs(block, np.flatnonzero(allowed).astype(np.int32))
            return scores

        return top_k_in_blocks(score_allowed, users, candidates)

    def for_newcomers(self, newcomers: TrainingSet) -> Scorer:
        if not defines(self.model, "score_newcomers"):
            return self.factors.for_newcomers(newcomers)
        return replace(self, newcomers=newcomers)

    def similarity(self, role: str) -> Scorer:
        return self.factors.similarity(role)

    def vectors(self) -> Scorer:
        return self.factors

    def check_work(self, users: int, items: int) -> None:
        if (work := users * items * self.model.work_per_pair()) > _MOST_WORK:
            raise InputError(
                f"ranking {items:,} items for {users:,} users takes {type(self.model).__name__} "
                f"{work:.0e} operations, over the limit of {_MOST_WORK:.0e}: ask for fewer"
            )

    def _all_pairs(self, users: Ints, items: Ints) -> Floats:
        scores = self.pairs(np.repeat(users, len(items)), np.tile(items, len(users)))
        return scores.reshape(len(users), len(items))
