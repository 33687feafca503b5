"""Default settings from the data's size.

The rules were fitted to validation results on Ciao, FilmTrust, three MovieLens sets and the demo.
"""

import math

from enmf.ops import Cells


def degree(positives: Cells) -> float:
    """The geometric mean of the positives a user and the positives an item, at least 1."""
    return max(1.0, len(positives) / math.sqrt(math.prod(positives.shape)))


def negative_weight(positives: Cells) -> float:
    """The weight of a missing cell in a squared error."""
    density = degree(positives) / math.sqrt(math.prod(positives.shape))
    return min(0.7, 1.5 * density**0.6)


def ridge(positives: Cells) -> float:
    """The weight of a vector's squared length beside that error.

    Above the matrix's largest singular value, which is at least the degree, all vectors vanish.
    """
    return min(1.7 * degree(positives) ** 0.33, degree(positives) / 3, 8.0)
