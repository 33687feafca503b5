"""Trending."""

from baselines.ranking.most_popular import MostPopular
from enmf.support.arrays import Array


class Trending(MostPopular):
    """The recent best sellers: `MostPopular`, with a user counting less as time passes.

    The half-life is derived from the log; see `enmf.interactions.trend`. Where times do not compare
    between users, or there are none, it is `MostPopular`.
    """

    def item_counts(self) -> Array:
        return self.data.popularity_now
