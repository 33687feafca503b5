"""The held-out events that the hybrid learns from, as questions for a scorer."""

from dataclasses import dataclass, replace

import numpy as np

from enmf.interactions import Interactions
from enmf.interactions.splits import targets
from enmf.kernels.cells import Cells
from enmf.kernels.search import Candidates
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints, Mask

SHORTLIST = 80


@dataclass(frozen=True)
class Quiz:
    """Some users in a random order, the items to find for them, and what their lists leave out."""

    users: Ints
    answers: Cells
    excluded: Cells
    repeats: bool

    @classmethod
    def of(
        cls, data: TrainingSet, held: Interactions, rng: np.random.Generator, *, repeats: bool
    ) -> Quiz:
        """With `repeats`, the lists may hold what users already have."""
        held = held if (wanted := targets(held)) is None else held.take(wanted)
        # Without times a pair is held out whole, so a view never leads to a purchase.
        seen = data.seen if held.times is None else data.consumed_cells
        excluded = Cells.empty(data.shape) if repeats else seen
        users, items = held.user_codes, held.item_codes
        fair = (data.positives.counts[users] > 0) & (data.popularity[items] > 0)
        fair &= excluded.find(users, items) < 0
        answers = Cells.from_pairs(users[fair], items[fair], data.shape)
        return cls(rng.permutation(np.flatnonzero(answers.counts)), answers, excluded, repeats)

    def part(self, users: slice) -> Quiz:
        return replace(self, users=self.users[users])

    def lists(self, scorer: Scorer) -> Ints:
        candidates = Candidates(SHORTLIST, self.excluded, repeats=self.repeats)
        return scorer.top_k(self.users, candidates).items

    def marks(self, lists: Ints) -> Floats:
        """Each user's NDCG."""
        discounts = 1 / np.log2(np.arange(lists.shape[1]) + 2)
        best = discounts.cumsum()[self.answers.counts[self.users].clip(max=len(discounts)) - 1]
        marks: Floats = among(self.answers, self.users, lists) @ discounts / best
        return marks


def among(cells: Cells, users: Ints, lists: Ints) -> Mask:
    """Which items of each user's list are in their row of `cells`."""
    return cells.find(users.repeat(lists.shape[1]), lists.ravel()).reshape(lists.shape) >= 0


def lead(marks: Floats, others: Floats) -> float:
    """How far the marks are ahead of the others for the same users, in standard errors."""
    gains = marks - others
    return float(gains.mean() / (gains.std() / np.sqrt(len(gains)) + 1e-12))
