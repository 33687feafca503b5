"""The models by name. Nothing is imported until a model is asked for."""

import difflib
from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from enmf.errors import InputError
from enmf.support.imports import import_module, lazy_names


class Entry(NamedTuple):
    path: str  # "module:Class"
    task: str
    summary: str
    settings: Mapping[str, Any] = MappingProxyType({})


def _enmf(summary: str, **settings: Any) -> Entry:
    return Entry("enmf.neural:ENMF", "ranking", summary, settings)


def _ranking(path: str, summary: str) -> Entry:
    return Entry(f"baselines.ranking.{path}", "ranking", summary)


def _rating(family: str, path: str, summary: str) -> Entry:
    return Entry(f"baselines.rating.{family}.{path}", "rating", summary)


_classic, _social, _meta_path, _neural = (
    partial(_rating, family) for family in ("classic", "social", "meta_path", "neural")
)


MODELS = {
    "enmf-hybrid": Entry("enmf.hybrid.model:HybridENMF", "ranking", "ENMF with order and time"),
    "enmf-ls": Entry("enmf.least_squares:LeastSquaresENMF", "ranking", "ENMF by least squares"),
    "enmf-u": _enmf("ENMF with batches of users", batching="user"),
    "enmf-i": _enmf("ENMF with batches of items", batching="item"),
    "enmf-a": _enmf("ENMF with alternating batches", batching="alternating"),
    "enmf-original": Entry("enmf.original:OriginalENMF", "ranking", "ENMF with the naive loss"),
    "enmf-social": Entry("enmf.social:SocialENMF", "ranking", "ENMF that also fits trust links"),
    "mostpopular": _ranking("most_popular:MostPopular", "The same items for everyone"),
    "trending": _ranking("trending:Trending", "The recent best sellers"),
    "buy-again": _ranking("buy_again:BuyAgain", "A user's own items, then the trending ones"),
    "itemknn": _ranking("item_knn:ItemKNN", "Nearest items by cosine"),
    "bpr": _ranking("bpr:BPR", "Factors from sampled pairwise preferences"),
    "wmf": _ranking("wmf:WMF", "Weighted factorisation by least squares"),
    "ials": _ranking("ials:IALS", "WMF with a frequency-scaled penalty"),
    "expomf": _ranking("expo_mf:ExpoMF", "Factors with a model of exposure"),
    "gmf": _ranking("gmf:GMF", "ENMF's network with negative sampling"),
    "ncf": _ranking("ncf:NCF", "GMF beside a multi-layer perceptron"),
    "convncf": _ranking("conv_ncf:ConvNCF", "Convolutions on the factors' outer product"),
    "ease": _ranking("ease:EASE", "A linear item-item model in closed form"),
    "userreg": Entry("userreg.model:UserReg", "rating", "Users pulled towards what they liked"),
    "userreg-bayes": Entry("userreg.bayesian:BayesianUserReg", "rating", "UserReg by sampling"),
    "globalmean": _classic("global_mean:GlobalMean", "The same rating everywhere"),
    "biases": _classic("biases:Biases", "User and item biases only"),
    "pmf": _classic("pmf:PMF", "Factors without biases"),
    "biasedmf": _classic("biased_mf:BiasedMF", "Factors with biases"),
    "svd++": _classic("svdpp:SVDpp", "BiasedMF with implicit feedback"),
    "bayesianmf": _classic("bayesian_mf:BayesianMF", "BiasedMF by Gibbs sampling"),
    "rste": _social("rste:RSTE", "Own and trusted users' tastes, blended"),
    "soreg": _social("soreg:SoReg", "Users pulled towards those they trust"),
    "trustsvd": _social("trust_svd:TrustSVD", "SVD++ with trust links"),
    "trustmf": _social("trust_mf:TrustMF", "Truster and trustee factors"),
    "hetemf": _meta_path("hete_mf:HeteMF", "Items smoothed along meta-paths (reconstruction)"),
    "semrec": _meta_path("semrec:SemRec", "Neighbours along meta-paths"),
    "dsr": _meta_path("dsr:DSR", "Dual similarity regularisation (reconstruction)"),
    "herec": _meta_path("herec:HERec", "Factors fused with meta-path embeddings"),
    "nnmf": _neural("nnmf:NNMF", "A network on the factors' product"),
    "autosvd": _neural("auto_svd:AutoSVD", "BiasedMF with encoded item attributes"),
    "autosvd++": _neural("auto_svdpp:AutoSVDpp", "SVD++ with encoded item attributes"),
    "nfm": _neural("nfm:NFM", "Neural factorisation machine"),
    "graphrec": _neural("graph_rec:GraphRec", "Two towers on rows of the rating matrix"),
    "grals": _neural("grals:GRALS", "Factors smoothed on attribute graphs"),
    "msda-cf": _neural("msda_cf:MSDACF", "Factors tied to denoised attributes (reconstruction)"),
    "gc-mc": _neural("gcmc:GCMC", "Graph convolution over rating levels"),
    "srgcnn": _neural("srgcnn:SRGCNN", "Recurrent graph convolution on factors"),
    "igmc": _neural("igmc:IGMC", "A graph network on each pair's subgraph"),
    "i-autorec": _neural("autorec:AutoRec", "An auto-encoder of items' ratings"),
    "cf-nade": _neural("cf_nade:CFNADE", "An autoregressive model of items' ratings"),
}


SCORERS = {
    "factors": "enmf.ranking.factors:Factors",
    "no newcomers": "enmf.ranking.factors:FoldIn",
    "same row": "enmf.ranking.factors:SameRow",
    "whole data": "enmf.ranking.whole_data:WholeDataFoldIn",
    "penalties": "enmf.ranking.whole_data:Penalties",
    "neighbours": "enmf.ranking.item_item:Neighbours",
    "inverse": "enmf.ranking.item_item:Inverse",
    "habits": "enmf.ranking.habits:Habits",
    "blended": "enmf.hybrid.scorer:Blended",
    "blend": "enmf.hybrid.blend:Blend",
    "histories": "enmf.hybrid.histories:Histories",
    "clock": "enmf.hybrid.histories:Clock",
    "signal of items": "enmf.hybrid.signals.kinds:OfItems",
    "signal of pairs": "enmf.hybrid.signals.kinds:OfPairs",
    "signal of vectors": "enmf.hybrid.signals.kinds:OfVectors",
    "with new items": "enmf.hybrid.new_items:WithNewItems",
    "matches": "enmf.hybrid.new_items:Matches",
    "ratings": "enmf.ranking.rating.scorer:Ratings",
    "sittings": "enmf.ranking.rating.sittings:Sittings",
    "draws": "enmf.ranking.rating.draws:Draws",
    "rating sweep": "enmf.ranking.rating.least_squares:RatingFoldIn",
    "towards zero": "enmf.ranking.rating.least_squares:Pull",
    "towards likes": "enmf.ranking.rating.least_squares:TowardsLikes",
    "towards implicit": "enmf.ranking.rating.least_squares:TowardsImplicit",
    "towards a point": "enmf.ranking.rating.least_squares:TowardsPoint",
}
"""The scorers and their parts, by the names that model files have for them."""

# The two calls that reach up to a higher layer.
LOAD, EXPORT = "enmf.core.storage:load", "enmf.serving.export:export"


def named(path: str) -> Any:
    """What a `module:name` of this file stands for."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)


def path_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


def name_of(model: Any) -> str:
    """A model's registered name or, for a class of the user's own, `module:Class`."""
    path = path_of(type(model))
    for name, entry in MODELS.items():
        if entry.path == path and entry.settings.items() <= model.settings.items():
            return name
    return path


def check_name(name: str) -> None:
    """Raise unless `name` is a registered name or has the form `module:Class`."""
    if name not in MODELS and ":" not in name:
        close = difflib.get_close_matches(name.lower(), MODELS, 1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        raise InputError(f"no model {name!r}{hint}; use module:Class or one of {', '.join(MODELS)}")


def model_class(name: str) -> Any:
    """The class of a registered model, or of a user's own `module:Class`."""
    check_name(name)
    module, _, class_name = (MODELS[name].path if name in MODELS else name).partition(":")
    found = getattr(import_module(module), class_name, None)
    if not (isinstance(found, type) and issubclass(found, import_module("enmf").Recommender)):
        raise InputError(f"{name} is not a subclass of enmf.Recommender")
    return found


def create(name: str, /, **settings: Any) -> Any:
    """A new model: `create("enmf-a", dim=128)`."""
    preset = MODELS[name].settings if name in MODELS else {}
    return model_class(name)(**{**preset, **settings})


def package_names(package: str) -> tuple[list[str], Callable[[str], Any]]:
    """The `__all__` and the lazy `__getattr__` of a package of registered models."""
    paths = [entry.path.split(":") for entry in MODELS.values()]
    modules = {name: module for module, name in paths if module.startswith(f"{package}.")}
    return list(modules), lazy_names(package, modules)
