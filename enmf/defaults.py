"""ENMF's default settings, derived from the data.

The constants follow the best settings on validation data for eight public logs, subsamples of four
of them, and d = 16, 64 and 256. `docs/enmf.md` gives the rules in words.
"""

import math

import numpy as np

from enmf import ops
from enmf.ops.low_rank import power_iteration

_PROBES, _PROBE_STEPS = 16, 4


def objective_defaults(positives: ops.Cells, dim: int, penalty_share: float) -> dict[str, float]:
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


def signal_to_noise(cells: ops.Cells) -> float:
    """How far the log's structure, beyond popularity, stands above that of a random log.

    It is the mean of the 2nd to 16th squared singular values of the degree-normalised matrix, over
    the largest that noise would give: about 1.5 for a thin log, and 10 for MovieLens 1M.
    """
    counts = cells.counts, cells.T.counts
    users, items = map(np.count_nonzero, counts)
    user_scales, item_scales = (
        ((n + len(cells) / np.count_nonzero(n)) ** -0.5).astype(np.float32) for n in counts
    )
    start = np.random.default_rng(0).standard_normal((cells.shape[1], _PROBES), np.float32)
    q = power_iteration(cells, (user_scales, item_scales), start, _PROBE_STEPS)
    p = ops.sparse_dense(cells, 1.0, item_scales[:, None] * q, user_scales)
    squares = np.linalg.eigvalsh(ops.gram(p))

    item_squares = np.repeat(item_scales[:, None] ** 2, _PROBES, axis=1)
    total = user_scales**2 @ np.asarray(ops.sparse_dense(cells, 1.0, item_squares))[:, 0]
    noise = total * (users**-0.5 + items**-0.5) ** 2  # The edge of the Marchenko-Pastur law.
    return float(squares[:-1].mean() / noise)
