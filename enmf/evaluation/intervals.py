"""How far a figure would move with other test users."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import stats


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, with each user's first-order effect on it (the delta method).

    A user is one observation, however many rows, periods or runs test them. Two estimates pair
    their users when one is taken from the other, or divided by it.

    >>> hits = Estimate.of_mean(pd.Series([1.0, 0.0] * 50))
    >>> hits.value, round(hits.margin(), 2)
    (0.5, 0.1)
    """

    value: float
    effects: pd.Series

    @classmethod
    def of_mean(cls, sums: pd.Series, counts: pd.Series | None = None) -> Estimate:
        """The mean over rows, from each user's sum and number of rows; by default one row each."""
        total = len(sums) if counts is None else counts.sum()
        mean = float(sums.sum() / total)
        return cls(mean, (sums - mean * (1 if counts is None else counts)) / total)

    @classmethod
    def average(cls, estimates: Sequence[Estimate]) -> Estimate:
        """Of several periods or runs, with equal weights."""
        effects = pd.concat([one.effects for one in estimates]).groupby(level=0).sum()
        return cls(sum(one.value for one in estimates) / len(estimates), effects / len(estimates))

    def root(self) -> Estimate:
        root = math.sqrt(self.value)
        return Estimate(root, self.effects / (2 * root or 1))

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.effects.sub(other.effects, fill_value=0))

    def __truediv__(self, other: Estimate) -> Estimate:
        ratio = self.value / other.value
        return Estimate(ratio, self.effects.sub(ratio * other.effects, fill_value=0) / other.value)

    @property
    def users(self) -> int:
        return len(self.effects)

    def margin(self, level: float = 0.95) -> float:
        """Half the width of the t interval; NaN with fewer than two users."""
        users = self.users
        if users < 2:
            return math.nan
        error = math.sqrt((self.effects**2).sum() * users / (users - 1))
        if error < 1e-12:  # All users agree, yet this share of others might not.
            return float(1 - ((1 - level) / 2) ** (1 / users))
        return float(stats.t.ppf((1 + level) / 2, users - 1) * error)
