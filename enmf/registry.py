"""The models by name. Nothing is imported until a model is asked for."""

import difflib
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from enmf.errors import InputError
from enmf.imports import import_module, lazy_names


class Entry(NamedTuple):
    path: str  # "module:Class"
    task: str
    summary: str
    settings: Mapping[str, Any] = MappingProxyType({})


def _enmf(summary: str, **settings: Any) -> Entry:
    return Entry("enmf.neural:ENMF", "ranking", summary, settings)


def _ranking(path: str, summary: str) -> Entry:
    return Entry(f"baselines.ranking.{path}", "ranking", summary)


def _rating(path: str, summary: str) -> Entry:
    return Entry(f"baselines.rating.{path}", "rating", summary)


MODELS = {
    "enmf-ls": Entry("enmf.least_squares:LeastSquaresENMF", "ranking", "ENMF by least squares"),
    "enmf-u": _enmf("ENMF with batches of users", batching="user"),
    "enmf-i": _enmf("ENMF with batches of items", batching="item"),
    "enmf-a": _enmf("ENMF with alternating batches", batching="alternating"),
    "enmf-original": Entry("enmf.original:OriginalENMF", "ranking", "ENMF with the naive loss"),
    "enmf-social": Entry("enmf.social:SocialENMF", "ranking", "ENMF that also fits trust links"),
    "mostpopular": _ranking("most_popular:MostPopular", "The same items for everyone"),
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
    "globalmean": _rating("global_mean:GlobalMean", "The same rating everywhere"),
    "biases": _rating("biases:Biases", "User and item biases only"),
    "pmf": _rating("pmf:PMF", "Factors without biases"),
    "biasedmf": _rating("biased_mf:BiasedMF", "Factors with biases"),
    "svd++": _rating("svdpp:SVDpp", "BiasedMF with implicit feedback"),
    "bayesianmf": _rating("bayesian_mf:BayesianMF", "BiasedMF by Gibbs sampling"),
    "rste": _rating("rste:RSTE", "Own and trusted users' tastes, blended"),
    "soreg": _rating("soreg:SoReg", "Users pulled towards those they trust"),
    "trustsvd": _rating("trust_svd:TrustSVD", "SVD++ with trust links"),
    "trustmf": _rating("trust_mf:TrustMF", "Truster and trustee factors"),
    "hetemf": _rating("hete_mf:HeteMF", "Items smoothed along meta-paths (reconstruction)"),
    "semrec": _rating("semrec:SemRec", "Neighbours along meta-paths"),
    "dsr": _rating("dsr:DSR", "Dual similarity regularisation (reconstruction)"),
    "herec": _rating("herec:HERec", "Factors fused with meta-path embeddings"),
    "nnmf": _rating("nnmf:NNMF", "A network on the factors' product"),
    "autosvd": _rating("auto_svd:AutoSVD", "BiasedMF with encoded item attributes"),
    "autosvd++": _rating("auto_svdpp:AutoSVDpp", "SVD++ with encoded item attributes"),
    "nfm": _rating("nfm:NFM", "Neural factorisation machine"),
    "graphrec": _rating("graph_rec:GraphRec", "Two towers on rows of the rating matrix"),
    "grals": _rating("grals:GRALS", "Factors smoothed on attribute graphs"),
    "msda-cf": _rating("msda_cf:MSDACF", "Factors tied to denoised attributes (reconstruction)"),
    "gc-mc": _rating("gcmc:GCMC", "Graph convolution over rating levels"),
    "srgcnn": _rating("srgcnn:SRGCNN", "Recurrent graph convolution on factors"),
    "igmc": _rating("igmc:IGMC", "A graph network on each pair's subgraph"),
    "i-autorec": _rating("autorec:AutoRec", "An auto-encoder of items' ratings"),
    "cf-nade": _rating("cf_nade:CFNADE", "An autoregressive model of items' ratings"),
}


def is_registered(path: str) -> bool:
    return any(entry.path == path for entry in MODELS.values())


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
