"""The base classes of models that predict ratings."""

from enmf.core.rating.models import (
    GradientRatingModel,
    RatingBatch,
    RatingFactorModel,
    RatingModel,
)

__all__ = ["GradientRatingModel", "RatingBatch", "RatingFactorModel", "RatingModel"]
