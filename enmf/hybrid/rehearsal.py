"""Training on all but a held-out part, to learn the dropout and the blend from that part."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from enmf.hybrid import learning
from enmf.hybrid.blend import Blend
from enmf.hybrid.histories import Clock
from enmf.hybrid.quiz import Quiz, lead
from enmf.hybrid.scorer import Blended
from enmf.hybrid.signals import Counted
from enmf.interactions import Interactions
from enmf.interactions.holdout import hold_out
from enmf.least_squares import LeastSquaresENMF
from enmf.ranking.factors import Factors
from enmf.ranking.training_set import TrainingSet

logger = logging.getLogger("enmf")

_SWEEPS, _SWEEPS_AFTER_A_CHANGE = 6, 3
_PENALTY_FACTORS, _MOST_CHANGES = (3, 1 / 3), 2
_MOST_DROPOUT = 0.99
_USERS_FOR_DROPOUT, _PILOT_USERS = 2500, 1200
_ENOUGH_EXAMPLES, _ROWS_PER_USER, _USERS = 2500, 30, (2500, 20_000)
_CLEAR_LEAD, _SOME_LEAD = 1.5, 0.5


class Lesson(NamedTuple):
    dropout: float
    blends: list[Blend]
    """None for plain ENMF, one, or a second one for repeats."""
    shares: dict[str, float]
    """`learning.shares` of the first."""


def rehearse(
    log: Interactions, holdout: str, settings: Mapping[str, Any], *, choose_dropout: bool
) -> Lesson:
    """`settings` are those of `LeastSquaresENMF`, with none left open."""
    split, rng = (
        hold_out(log, holdout, seed=settings["seed"]),
        np.random.default_rng(settings["seed"]),
    )
    plain = Lesson(settings["dropout"], [], {})
    data = TrainingSet.of(split.train)
    quiz = Quiz.of(data, split.test, rng, repeats=False)
    if len(quiz.users) < 2 * learning.LEAST_EXAMPLES:
        return plain
    factors, dropout = _taste(data, settings, quiz.part(slice(_USERS_FOR_DROPOUT)), choose_dropout)
    guess = Blended.of(data, factors, Counted.of(data, Clock.of(log)))
    most = int(np.clip(len(log) // _ROWS_PER_USER, *_USERS))
    if (found := _learned(guess, quiz.part(slice(most)), rng)) is None:
        return plain._replace(dropout=dropout)
    scorer, shares = found
    again = Quiz.of(data, split.test, rng, repeats=True)
    if len(again.answers) > len(quiz.answers):
        guess = replace(scorer, repeat_blend=replace(scorer.blend, offset=2.0))
        scorer = (_learned(guess, again.part(slice(most)), rng) or found)[0]
    return Lesson(dropout, scorer.blends, shares)


def _taste(
    data: TrainingSet, settings: Mapping[str, Any], quiz: Quiz, choose_dropout: bool
) -> tuple[Factors, float]:
    """ENMF's factors, under the given dropout or one that is clearly better."""
    model = LeastSquaresENMF(**settings)
    model.fit(data, epochs=_SWEEPS, verbose=0)
    if not choose_dropout:
        return model.factor_scorer(), model.dropout
    marks = quiz.marks(quiz.lists(model.factor_scorer()))
    for factor in _PENALTY_FACTORS:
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
    return model.factor_scorer(), model.dropout


class _Continued(LeastSquaresENMF):
    def initialize(self) -> None:
        self.set_weights(self.start())


def _learned(
    guess: Blended, quiz: Quiz, rng: np.random.Generator
) -> tuple[Blended, dict[str, float]] | None:
    """A pilot blend from some users picks the shortlists of all, from which the blend is learned.

    None if there are too few examples, or the pilot does not beat taste for the other users.
    """
    some = min(len(quiz.users) // 2, _PILOT_USERS)
    first = quiz.part(slice(some))
    shown = learning.examples(guess, first, first.lists(guess), rng)
    if (pilot := learning.taught(guess, shown, quiz.repeats)) is None:
        return None
    quiz = quiz.part(slice(_ENOUGH_EXAMPLES * some // len(shown.values)))
    lists, unseen = quiz.lists(pilot), slice(some, some + _USERS_FOR_DROPOUT)
    others = quiz.part(unseen)
    ahead = lead(others.marks(lists[unseen]), others.marks(others.lists(guess.taste)))
    logger.debug("The pilot blend leads taste by %.1f standard errors", ahead)
    shown = learning.examples(pilot, quiz, lists, rng)
    if ahead <= _SOME_LEAD or (scorer := learning.taught(pilot, shown, quiz.repeats)) is None:
        return None
    return scorer, learning.shares(scorer.blend, shown)
