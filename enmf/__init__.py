"""Top-k recommendation without negative sampling. TensorFlow is imported when first needed."""

from typing import TYPE_CHECKING

from enmf.support.imports import lazy_names

if TYPE_CHECKING:
    from enmf.core.batches import Batches as Batches
    from enmf.core.factor_model import FactorModel as FactorModel
    from enmf.core.layers import Table as Table
    from enmf.core.recommender import Recommender as Recommender
    from enmf.core.resume import Resume as Resume
    from enmf.core.settings import Range as Range
    from enmf.core.settings import setting as setting
    from enmf.core.storage import load as load
    from enmf.errors import InputError as InputError
    from enmf.evaluation.scorers import evaluate as evaluate
    from enmf.hybrid.model import HybridENMF as HybridENMF
    from enmf.interactions import Interactions as Interactions
    from enmf.least_squares import LeastSquaresENMF as LeastSquaresENMF
    from enmf.loss import gram_loss as gram_loss
    from enmf.neural import ENMF as ENMF
    from enmf.ranking.ranker import Ranker as Ranker
    from enmf.registry import create as create
    from enmf.selection.comparison import compare as compare
    from enmf.selection.search import tune as tune
    from enmf.social import SocialENMF as SocialENMF

_MODULES = {
    "Batches": ".core.batches",
    "ENMF": ".neural",
    "FactorModel": ".core.factor_model",
    "HybridENMF": ".hybrid.model",
    "InputError": ".errors",
    "Interactions": ".interactions",
    "LeastSquaresENMF": ".least_squares",
    "Range": ".core.settings",
    "Ranker": ".ranking.ranker",
    "Recommender": ".core.recommender",
    "Resume": ".core.resume",
    "SocialENMF": ".social",
    "Table": ".core.layers",
    "compare": ".selection.comparison",
    "create": ".registry",
    "evaluate": ".evaluation.scorers",
    "gram_loss": ".loss",
    "load": ".core.storage",
    "setting": ".core.settings",
    "tune": ".selection.search",
}
__all__ = list(_MODULES)
__getattr__ = lazy_names(__name__, _MODULES)
