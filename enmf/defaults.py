"""ENMF's default settings, derived from the data.

The constants follow the best settings on validation data for eight public logs, subsamples of four
of them, and d = 16, 64 and 256. `docs/enmf.md` gives the rules in words.
"""

import math

import numpy as np

from enmf.ops import Cells
from enmf.spectral import signal_to_noise


def objective_defaults(positives: Cells, dim: int, penalty_share: float) -> dict[str, float]:
    """`negative_weight`, `dropout` and `popularity_exponent` for a log."""
    users, items = np.count_nonzero(positives.counts), np.count_nonzero(positives.T.counts)
    density = len(positives) / (int(users) * int(items))
    signal = min(max(signal_to_noise(positives), 1.25), 16)
    # Dropout at rate r is a penalty of r / (1 - r), which is spread over the factors.
    penalty = penalty_share * 25 / signal**2 * (dim / 64) ** 0.9
    values = {
        "negative_weight": min(1.0, 2.2 * signal**0.4 * density**0.8),
        "dropout": min(0.97, penalty / (1 + penalty)),
        "popularity_exponent": 0.1 * math.log10(1 / density) * min(1, (signal - 1) / 1.5),
    }
    return {name: float(f"{value:.3g}") for name, value in values.items()}
