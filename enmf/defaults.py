"""ENMF's default settings, derived from the data."""

from collections.abc import Mapping
from typing import Any

from enmf.ops import Cells


def objective_defaults(positives: Cells, given: Mapping[str, Any]) -> dict[str, float]:
    density = len(positives) / (positives.shape[0] * positives.shape[1])
    return {
        "negative_weight": min(1.0, 1.5 * density**0.6),
        "dropout": 0.5,
        "popularity_exponent": 0.0,
    }
