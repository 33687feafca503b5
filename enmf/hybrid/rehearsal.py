"""Training on all but a held-out part, to learn the dropout and the blend from that part."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from enmf.hybrid import learning
from enmf.hybrid.blend import Blend, first_repeat_blend
from enmf.hybrid.histories import Clock
from enmf.hybrid.quiz import Quiz, lead
from enmf.hybrid.scorer import Blended
from enmf.hybrid.signals import Counted
from enmf.interactions import Interactions
from enmf.interactions.holdout import hold_out
from enmf.least_squares import LeastSquaresENMF
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats

_SWEEPS, _SWEEPS_AFTER_A_CHANGE = 6, 3
_PENALTY_FACTORS, _MOST_CHANGES, _MOST_DROPOUT = (3, 1 / 3), 2, 0.99

# In standard errors: the lead that changes the dropout, and the one that a pilot blend needs. The
# pilot has seen half of the users at most, so it understates the blend.
_CLEAR_LEAD, _SOME_LEAD = 1.5, 0.5

_PILOT_USERS, _MARKED_USERS = 1000, 2400
_ENOUGH_EXAMPLES = 2500
_ROWS_PER_USER, _MOST_USERS = 30, 20_000  # So that shortlists take about as long as the sweeps.

_thread_pools = functools.cache(ThreadpoolController)


class Lesson(NamedTuple):
    dropout: float
    blends: list[Blend]
    """Empty for plain ENMF. A second one is for repeats."""
    shares: dict[str, float]
    """`learning.shares` of the first."""


def rehearse(
    log: Interactions, holdout: str, settings: Mapping[str, Any], *, choose_dropout: bool
) -> Lesson:
    """`settings` are those of `LeastSquaresENMF`, with none left open."""
    seed = settings["seed"]
    split, rng = hold_out(log, holdout, seed=seed), np.random.default_rng(seed)
    data = TrainingSet.of(split.train)
    asked = slice(min(max(len(log) // _ROWS_PER_USER, _MARKED_USERS), _MOST_USERS))
    quiz = Quiz.of(data, split.test, rng, repeats=False).part(asked)
    if len(quiz.users) < 2 * learning.LEAST_EXAMPLES:
        return Lesson(settings["dropout"], [], {})
    taste, marks = _taste(data, settings, quiz.part(slice(_MARKED_USERS)), choose_dropout)
    # After each small product, BLAS's idle threads would spin on the cores that the kernels need.
    with _thread_pools().limit(limits=1, user_api="blas"):
        guess = Blended.of(data, taste.factor_scorer(), Counted.of(data, Clock.of(log)))
        shown = _examples(guess, quiz, marks, rng)
        if shown is None or (scorer := learning.taught(guess, shown, repeats=False)) is None:
            return Lesson(taste.dropout, [], {})
        shares = learning.shares(scorer.blend, shown)

        again = Quiz.of(data, split.test, rng, repeats=True).part(slice(_ENOUGH_EXAMPLES))
        if len(again.answers) > len(quiz.answers):
            guess = replace(scorer, repeat_blend=first_repeat_blend(scorer.blend))
            shown = learning.examples(guess, again, again.lists(guess), rng)
            scorer = learning.taught(scorer, shown, repeats=True) or scorer
    return Lesson(taste.dropout, scorer.blends, shares)


def _taste(
    data: TrainingSet, settings: Mapping[str, Any], quiz: Quiz, choose_dropout: bool
) -> tuple[LeastSquaresENMF, Floats]:
    """ENMF with the given dropout or one that is clearly better, and its marks."""
    model = LeastSquaresENMF(**settings)
    model.fit(data, epochs=_SWEEPS, verbose=0)
    marks = quiz.marks(quiz.lists(model.factor_scorer()))
    for factor in _PENALTY_FACTORS if choose_dropout else ():
        usual = model
        for _ in range(_MOST_CHANGES):
            penalty = factor * model.dropout / (1 - model.dropout)
            dropout = min(round(penalty / (1 + penalty), 3), _MOST_DROPOUT)
            other = _Continued(**{**settings, "dropout": dropout})
            other.start = model.get_weights
            other.fit(data, epochs=_SWEEPS_AFTER_A_CHANGE, verbose=0)
            found = quiz.marks(quiz.lists(other.factor_scorer()))
            if lead(found, marks) < _CLEAR_LEAD:
                break
            model, marks = other, found
        if model is not usual:
            break
    return model, marks


class _Continued(LeastSquaresENMF):
    """Starts from the weights that `start()` gives."""

    def initialize(self) -> None:
        self.set_weights(self.start())


def _examples(
    guess: Blended, quiz: Quiz, marks_of_taste: Floats, rng: np.random.Generator
) -> learning.Examples | None:
    """The shortlists of a pilot blend, which is learned from some users' shortlists by the guess.

    None if there is no such pilot, or it does not beat taste for the other users.
    """
    first = quiz.part(slice(some := min(len(quiz.users) // 2, _PILOT_USERS)))
    shown = learning.examples(guess, first, first.lists(guess), rng)
    if (pilot := learning.taught(guess, shown, repeats=False)) is None:
        return None
    quiz = quiz.part(slice(_ENOUGH_EXAMPLES * some // len(shown.values)))
    lists, others = quiz.lists(pilot), slice(some, _MARKED_USERS)
    if lead(quiz.part(others).marks(lists[others]), marks_of_taste[others]) < _SOME_LEAD:
        return None
    return learning.examples(pilot, quiz, lists, rng)
