"""Whether two models differ by more than the choice of test users explains."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats


def paired_p_value(first: Sequence[pd.Series], second: Sequence[pd.Series]) -> float:
    """The two-sided p-value of a paired t-test over users, from each run's per-user results.

    A user is one observation however many runs test them: repeating a run adds no evidence.
    NaN with fewer than two users.
    """
    by_run = [(one - other).dropna() for one, other in zip(first, second, strict=True)]
    differences = pd.concat(by_run).groupby(level=0).sum().to_numpy(float)
    if len(differences) < 2:
        return math.nan
    if not np.ptp(differences) > 1e-12 * np.abs(differences).max():  # The test needs a spread.
        return float(not differences.any())
    return float(stats.ttest_1samp(differences, 0).pvalue)
