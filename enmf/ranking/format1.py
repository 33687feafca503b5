"""The migration of format 1, which holds a model's weights but no scorer.

It says what each class's tables meant in that format, whatever the class has become since.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enmf import registry
from enmf.interactions import Interactions
from enmf.interactions.ledger import Ledger
from enmf.ranking.factors import Factors, FoldIn, SameRow
from enmf.ranking.item_item import Inverse, Neighbours
from enmf.ranking.rating import least_squares
from enmf.ranking.rating.draws import Draws
from enmf.ranking.rating.scorer import Ratings
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.ranking.whole_data import Penalties, WholeDataFoldIn, negative_weights
from enmf.support.arrays import Array, Floats


def model_name(module: str, class_name: str) -> str:
    """Format 1 names a class by the module that held it then."""
    if module.startswith(("enmf.", "userreg.", "baselines.ranking.", "baselines.rating.")):
        for name, entry in registry.MODELS.items():
            if entry.path.endswith(f":{class_name}"):
                return name
    return f"{module}:{class_name}"


def ledger(data: TrainingSet) -> Ledger:
    """Format 1 has the pairs, but not their times or their order."""
    weights, unit = data.weights, data.weight_unit
    if weights is not None and unit is not None:
        weights = np.expm1(weights * unit - 1)
    settings: dict[str, Any] = {
        "min_rating": data.min_rating,
        "weight_scale": "log" if unit or weights is None else "raw",
    }
    pairs = data.users, data.items, data.seen.rows, data.seen.columns
    return Ledger(Interactions.from_codes(*pairs, data.ratings, None, weights, **settings))


def scorer(
    class_name: str, settings: Mapping[str, Any], table: Callable[[str], Array], data: TrainingSet
) -> Scorer | None:
    """None if the factors or the scores come out of a network."""
    old = _Model(settings, table, data)
    match class_name:
        case "ENMF" | "OriginalENMF" | "SocialENMF":
            return old.whole_data(table("h") * table("items"), Penalties(settings["dropout"]))
        case "LeastSquaresENMF":
            return old.whole_data(table("items"), Penalties(settings["dropout"]))
        case "WMF":
            return old.whole_data(table("items"), Penalties(0.0, settings["penalty"]))
        case "IALS":
            c0, penalty = settings["negative_weight"], settings["penalty"]
            penalties = Penalties(0.0, 0.0, penalty, penalty * c0 / (1 - c0))
            return old.whole_data(table("items"), penalties)
        case "MostPopular":
            ones = np.ones((len(data.users), 1), np.float32)
            return Factors(ones, table("counts"), SameRow(ones[:1]))
        case "BPR":
            return Factors(table("users"), table("items"))
        case "GMF":
            return Factors(table("users") * table("h"), table("items"))
        case "ExpoMF":
            exposure = table("exposure")[:, None] if settings["scaled_scores"] else 1
            return Factors(table("users"), table("items") * exposure)
        case "ItemKNN":
            return Neighbours.of(data, table(""), table("similarities"), settings["neighbours_of"])
        case "EASE":
            return Inverse(data, table("inverse"))
        case "GlobalMean" | "Biases":
            return old.biases_alone(class_name == "Biases")
        case "BayesianUserReg" | "BayesianMF":
            return old.sampled()
        case "SoReg" | "HeteMF" | "DSR":
            return old.product()
        case "TrustSVD":
            roots = np.sqrt(np.maximum(data.seen.counts, 1), dtype=np.float32)[:, None]
            users = table("users") + data.seen.matrix() @ table("implicit_items") / roots
            return old.rated(users + table("trusted"), table("items"), scores_untrained=True)
        case (
            "BiasedMF" | "PMF" | "UserReg" | "SVDpp" | "AutoSVD" | "AutoSVDpp" | "GRALS" | "MSDACF"
        ):
            return old.alternating(class_name)
    return None


@dataclass(frozen=True)
class _Model:
    settings: Mapping[str, Any]
    table: Callable[[str], Array]
    data: TrainingSet

    def whole_data(self, items: Floats, penalties: Penalties) -> Scorer:
        exponent = self.settings.get("popularity_exponent", 0.0)
        c_minus = negative_weights(self.data.popularity, self.settings["negative_weight"], exponent)
        fold_in = WholeDataFoldIn(self.data, items, c_minus, penalties)
        return Factors(self.table("users"), items, fold_in)

    def rated(
        self,
        p: Floats,
        q: Floats,
        fold_in: FoldIn | None = None,
        biases: tuple[Any, Any] | None = None,
        *,
        scores_untrained: bool,
        centred: bool = False,
    ) -> Ratings:
        scale = self.data.scale
        of_users, of_items = biases or (self.table("user_biases"), self.table("item_biases"))
        users = least_squares.user_rows(scale, _joined(p, of_users))
        items = _joined(q, 1, scale.restore(of_items))
        factors = Factors(users, items, fold_in or FoldIn(), biases=2, centred=centred)
        return Ratings(self.data, factors, scores_untrained)

    def biases_alone(self, learned: bool) -> Scorer:
        p, q = (np.empty((count, 0), np.float32) for count in self.data.shape)
        if learned:
            biases = self.table("user_biases"), self.table("item_biases")
            penalty = self.settings["user_penalty"]
            fold_in: FoldIn = least_squares.RatingFoldIn(self.data, q, biases[1], 0.0, penalty)
        else:
            biases = np.zeros(len(p), np.float32), np.zeros(len(q), np.float32)
            fold_in = SameRow(np.array([0, 1], np.float32))
        return replace(self.rated(p, q, fold_in, biases, scores_untrained=True), biases=biases)

    def sampled(self) -> Scorer:
        table, kept = self.table, slice(max(int(self.table("sweeps")[0]), 1))
        draws = table("user_draws")[kept], table("item_draws")[kept]
        fold_in = Draws(self.data, *draws, table("q"), float(table("noise_variance")[0]))
        return self.rated(table("p"), table("q"), fold_in, scores_untrained=True)

    def product(self) -> Scorer:
        level = float(np.clip(self.data.scale.mean / self.data.scale.spread, 2, 5))
        start = math.sqrt(level / self.settings["dim"])
        p, q = self.table("users") + start, self.table("items") + start
        untrained = self.settings["centred"]
        return self.rated(p, q, None, (0, -level), scores_untrained=untrained, centred=True)

    def alternating(self, kind: str) -> Scorer:
        settings, scale = self.settings, self.data.scale
        p, q, of_items = self.table("users"), self.table("items"), self.table("item_biases")
        pull = least_squares.Pull()
        if kind == "UserReg":
            threshold = scale.mean if settings["liked"] == "global_mean" else None
            pull = least_squares.TowardsLikes(settings["beta"], q, threshold)
        elif kind.endswith("pp"):
            pull = least_squares.TowardsImplicit(self.table("implicit_items"))
        elif kind == "GRALS":
            weight = settings["graph_penalty"] * settings["neighbours"]
            pull = least_squares.TowardsPoint(weight, p.mean(axis=0))
        biased, origin = settings.get("biased", kind != "PMF"), 0.0
        if not biased:
            no_stars = scale.low - ((scale.high - scale.low) / 4 or 1.0)
            origin = scale.standardise(0.0 if kind == "PMF" else no_stars)
        penalties = (
            settings["penalty"],
            settings.get("bias_penalty", 1.0),
            settings["rating_penalty"],
        )
        fold_in = least_squares.RatingFoldIn(
            self.data, q, of_items, *penalties, biased, origin, pull
        )
        biases = self.table("user_biases"), of_items + np.float32(origin)
        return self.rated(p, q, fold_in, biases, scores_untrained=kind.startswith("Auto"))


def _joined(table: Floats, *columns: Any) -> Floats:
    filled = (np.broadcast_to(np.asarray(one, np.float32), len(table)) for one in columns)
    return np.column_stack([table, *filled])
