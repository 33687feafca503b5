"""Taste: ENMF's score as an angle and a length, and the same for the user's latest items.

Leaving out the observed cells' own curvature, ENMF's user vector is M^-1 times the sum of the
history's item vectors, with M = G + a diag(G) for the Gram matrix G and the dropout penalty a.
With M = L L', and item vectors z = L^-1 q, a score is then the product of z and the history's sum
of z. So any weighing of the history has a taste of its own, with no solve.
"""

import numpy as np

from enmf.hybrid.histories import Clock, Weighing
from enmf.hybrid.signals.kinds import OfItems, OfVectors, Signal, lengths
from enmf.ranking.whole_data import WholeDataFoldIn
from enmf.support.arrays import Floats

TASTE_SIGNALS = 2
"""How many signals `taste` gives."""


def whitening(enmf: WholeDataFoldIn) -> tuple[Floats, Floats]:
    """L, and z for each item."""
    gram = ((enmf.items.T * enmf.c_minus) @ enmf.items).astype(float)
    penalty = enmf.penalties.dropout / (1 - enmf.penalties.dropout)
    floor = 1e-5 * gram.diagonal().max() + 1e-30  # Some factors may be unused.
    lower = np.linalg.cholesky(gram + np.diag(penalty * gram.diagonal() + floor))
    return lower, enmf.items @ np.linalg.inv(lower).T.astype(np.float32)


def taste(enmf: WholeDataFoldIn, clock: Clock) -> list[Signal]:
    lower, whitened = whitening(enmf)
    weighings = [Weighing()]
    if clock.ordered:
        weighings += [Weighing(per_step=0.5), Weighing(per_step=0.85)]
    if clock.dated:
        weighings += [Weighing(before_last=1 / 8)]
    labels = ["taste", "taste", *["recent taste"] * (len(weighings) - 1)]
    return [
        OfVectors.of(labels, whitened, lower, weighings),
        OfItems.scaled("taste", [lengths(whitened)[:, 0]]),
    ]
