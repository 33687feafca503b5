"""BayesianUserReg: users and items are each pulled towards what their history suggests."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from enmf.core.rating.gibbs import GibbsModel
from enmf.core.settings import setting
from enmf.core.updating import ledger_of
from enmf.interactions import Interactions, Side, Vocabulary
from enmf.interactions.attributes import Attributes
from enmf.least_squares import LeastSquaresENMF
from enmf.ranking.lookalikes import Regression
from enmf.ranking.rating.scorer import Ratings
from enmf.ranking.rating.sittings import Sittings
from enmf.support.arrays import Floats, Ints, Mask

_MOST_ATTRIBUTES, _SPREAD = 64, 0.3


class BayesianUserReg(GibbsModel):
    """UserReg's idea, on both sides and with every penalty sampled instead of tuned.

    UserReg pulls a user towards a summary of their history. Here the prior mean of a user's vector
    and bias is a learned linear function of such a summary: the log of their number of ratings,
    and their vector in an ENMF of who rated what in the training data. Items are treated alike.

    Args:
        dim: The number of factors. With the bias, one less than a multiple of 16 is fastest.
        history_dim: The number of factors of the ENMF.
        attributes: Whether the log's user and item attributes, if it has any, join the summary.
        times: Whether a prediction for a given time is corrected by the user's ratings around it.
        burn_in: The first sweeps, which are left out of the mean.
        rank: The number of columns in which the mean of the sweeps' predictions is kept.
        draws: How many of the last sweeps are kept whole, for intervals and `recommend_for`.
        epochs: The number of sweeps.

    >>> from enmf.interactions import demo
    >>> train, test = demo().split_random(0.1)
    >>> model = BayesianUserReg(dim=8, history_dim=8)
    >>> history = model.fit(train, epochs=20, verbose=0)
    >>> list(model.predict_interval(test.to_frame(), level=0.9).columns)
    ['prediction', 'lower', 'upper']
    """

    history_dim: int = setting(64, at_least=1, search=[32, 64, 128])
    attributes: bool = setting(True)
    times: bool = setting(True)

    @property
    def lists_new_items(self) -> bool:  # type: ignore[override]
        return self.attributes

    def side_in_use(self, side: Side) -> Collection[str]:
        return ("user_attributes", "item_attributes") if self.attributes else ()

    def make_scorer(self) -> Ratings:
        scorer, log = super().make_scorer(), ledger_of(self).log
        sittings = Sittings.of(self.data, scorer.unclipped, log) if self.times else None
        return replace(scorer, from_attributes=self.attributes, sittings=sittings)

    def most_features(self) -> int:
        return 2 + self.history_dim + _MOST_ATTRIBUTES

    def features(self) -> tuple[Floats, Floats]:
        data = self.data
        history = LeastSquaresENMF(dim=self.history_dim, seed=self.seed)
        log = data.log
        who_rated_what = Interactions.from_codes(
            log.users, log.items, log.user_codes, log.item_codes
        )
        history.fit(who_rated_what, verbose=0)
        users, items = history.embeddings()
        side = data.log.side
        return (
            self._summary(users, data.seen.counts, side.user_attributes, data.users),
            self._summary(items, data.seen.column_counts, side.item_attributes, data.items),
        )

    def _summary(
        self, vectors: Floats, counts: Ints, attributes: Attributes | None, ids: Vocabulary
    ) -> Floats:
        """z for each row of one side."""
        trained = counts > 0
        history = _standardised(normalize(vectors), trained) * trained[:, None]
        history = np.column_stack([_standardised(np.log1p(counts), trained), history])
        if not self.attributes or attributes is None:
            return np.column_stack([np.ones(len(counts)), history])
        # A row without ratings gets the history that its attributes suggest.
        table = attributes.of(ids)
        regression, new = Regression(table, np.sqrt(counts), history), table.filled & ~trained
        history[new] = regression.own[new] @ regression.slopes
        return np.column_stack([regression.own[:, -1], history, regression.own[:, :-1] * _SPREAD])


def _standardised(values: Floats, among: Mask) -> Floats:
    spread = values[among].std(0)
    return (values - values[among].mean(0)) / np.where(spread > 1e-4, spread, np.inf)
