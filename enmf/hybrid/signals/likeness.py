"""Attributes: how like the user's items an item is, along the features' leading directions."""

import numpy as np
from scipy import sparse

from enmf.hybrid.histories import Weighing
from enmf.hybrid.signals.kinds import OfVectors, Signal
from enmf.hybrid.signals.source import Source
from enmf.interactions.encoder import Encoder

ATTRIBUTES = "attributes"

_AXES, _MOST_EXAMPLES = 64, 30_000


def likeness(source: Source) -> list[Signal]:
    if (table := source.data.log.side.item_attributes) is None:
        return []
    features = sparse.hstack(Encoder(table.of(source.data.items)).blocks, "csr")
    popular = np.argsort(-source.popularity, kind="stable")[:_MOST_EXAMPLES]
    features = features[:, np.unique(features[popular].indices)]
    if not features.count_nonzero():
        return []

    from sklearn.utils.extmath import randomized_svd

    _, sizes, axes = randomized_svd(features[popular], _AXES, n_iter=2, random_state=0)
    vectors = features @ (axes.T / np.sqrt(sizes + 1e-3 * sizes[0]))
    weighings = [Weighing(), *[Weighing(per_step=0.6)] * source.clock.ordered]
    labels, no_taste = [ATTRIBUTES] * (1 + len(weighings)), np.zeros((0, len(sizes)))
    return [OfVectors.of(labels, vectors, no_taste, weighings)]
