"""`HybridENMF`: ENMF's taste, blended with what order, time and repeats tell."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf.core import weights
from enmf.core.network import derived
from enmf.core.settings import setting
from enmf.core.updating import ledger_of
from enmf.hybrid.blend import Blend
from enmf.hybrid.histories import Clock
from enmf.hybrid.layer import BlendLayer
from enmf.hybrid.matching import with_new_items
from enmf.hybrid.rehearsal import rehearse
from enmf.hybrid.scorer import Blended
from enmf.hybrid.signals import Counted
from enmf.interactions import Side
from enmf.interactions.holdout import KINDS
from enmf.least_squares import LeastSquaresENMF
from enmf.ranking import stored_scorer
from enmf.ranking.factors import Factors
from enmf.ranking.model_file import SCORER_FILE
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

_BLENDS = "blend", "repeat_blend"


@dataclass(frozen=True)
class _Parts:
    """What the model holds beside its weights, in a form that Keras leaves alone."""

    blends: tuple[Blend, ...] = ()
    """As they were learned. They shape the layers, whose weights then count."""
    shares: Mapping[str, float] | None = None
    counted: Counted | None = None
    rehearsed: bool = False
    """Whether `blends` are news to the layers."""


class HybridENMF(LeastSquaresENMF):
    """Lists for what users will do next, from all that a log has, with no settings.

    `fit` first rehearses on all but a held-out part of the log. That part chooses the dropout, and
    teaches a small layer to blend ENMF's taste with cheap signals. Then it counts the signals and
    runs ENMF's sweeps on the whole log. If the held-out part is too small to show that a blend
    helps, the model is plain `LeastSquaresENMF`.

    Args:
        holdout: What to hold out, and so what the lists are for: the next "period", each user's
            next "basket" or "last" row, or "random" rows. By default the log decides.
        dim, negative_weight, dropout, popularity_exponent: As for `ENMF`.

    >>> from enmf.interactions import demo
    >>> model = HybridENMF(dim=8)
    >>> history = model.fit(demo(), verbose=0)
    >>> len(model.recommend_for({"guest": ["mug", "green tea"]}, k=3))
    3
    """

    dim: int = setting(None, at_least=1)
    holdout: str = setting("auto", choices=KINDS)

    lists_new_items = True

    _parts = _Parts()

    @property
    def signal_shares(self) -> dict[str, float]:
        """How much each signal moves the scores of a user's best new items, as shares of 1."""
        _ = self.data
        return dict(self._parts.shares or {"taste": 1.0})

    def side_in_use(self, side: Side) -> Collection[str]:
        return "user_attributes", "item_attributes"

    def defaults(self) -> dict[str, Any]:
        # The other defaults depend on it. A second `fit` finds it set, and keeps it.
        dim = self._state.chosen["dim"] = self.dim or _dim_for(self.data)
        usual = super().defaults()
        found = self.replicas.from_chief(lambda: self._rehearse(usual))
        blends = tuple(Blend.of(tuple(labels), *rest) for labels, *rest in found["blends"])
        self._parts = _Parts(blends, found["shares"], rehearsed=True)
        return usual | {"dim": dim, "dropout": found["dropout"]}

    def create_weights(self) -> None:
        super().create_weights()
        for name, blend in zip(_BLENDS, self._parts.blends, strict=False):
            setattr(self, name, BlendLayer(blend.labels, name))

    def prepare(self) -> None:
        super().prepare()
        if not self._parts.rehearsed:  # An update.
            self.recount()
            return
        blends, self._parts = self._parts.blends, replace(self._parts, rehearsed=False)
        if [layer.labels for layer in self._blend_layers()] != [one.labels for one in blends]:
            tables = [self.p(), self.q()]  # A grown log has brought other signals.
            weights.make(self, self.data.shape)
            self.p.assign(tables[0])
            self.q.assign(tables[1])
        for layer, blend in zip(self._blend_layers(), blends, strict=True):
            layer.assign(blend)
        if blends:
            self._count(Clock.of(self.data.log))

    def recount(self) -> None:
        """Count the signals again from `self.data.log`, and keep the blend and its time scales."""
        if (counted := self._parts.counted) is not None:
            self._count(counted.histories.clock.until_end_of(self.data.log))

    def _count(self, clock: Clock) -> None:
        self._parts = replace(self._parts, counted=Counted.of(self.data, clock))

    def make_scorer(self) -> Scorer:
        own = super().make_scorer()
        return self._blended() if isinstance(own, Factors) else own

    @derived
    def score_pairs(self, users: Ints, items: Ints) -> Floats:
        return self._blended().pairs(users, items)

    @derived
    def score_rows(self, users: Ints) -> Floats:
        return self._blended().rows(users)

    def fit(self, x: Any, **options: Any) -> keras.callbacks.History:
        """`Recommender.fit`. A `TensorBoard` callback also gets the `signal_shares`."""
        history = super().fit(x, **options)
        for callback in keras.tree.flatten(options.get("callbacks")):
            if isinstance(callback, keras.callbacks.TensorBoard) and self.replicas.is_chief:
                writer = tf.summary.create_file_writer(str(Path(callback.log_dir, "train")))
                with writer.as_default(self.epochs_trained):
                    for label, share in self.signal_shares.items():
                        tf.summary.scalar(f"signals/{label.replace(' ', '_')}", share)
                writer.close()
        return history

    def get_build_config(self) -> dict[str, Any]:
        return super().get_build_config() | {
            "signal_shares": self._parts.shares,
            "blends": [list(layer.labels) for layer in self._blend_layers()],
        }

    def build_from_config(self, config: Mapping[str, Any]) -> None:
        blends = (Blend(tuple(labels), np.ones((3, len(labels)))) for labels in config["blends"])
        self._parts = _Parts(tuple(blends), config["signal_shares"])
        super().build_from_config(config)

    def load_assets(self, folder: str) -> None:
        super().load_assets(folder)
        if self._parts.blends:
            with np.load(Path(folder, SCORER_FILE), allow_pickle=False) as arrays:
                # ENMF's tables are not loaded yet, and the signals need none of them.
                saved: Any = stored_scorer.from_arrays(arrays, lambda _: np.empty(0), self.data)
            saved = getattr(saved, "usual", saved)  # It may be wrapped, for new items.
            saved.counted.check(self.data.shape)
            self._parts = replace(self._parts, counted=saved.counted)

    def _blend_layers(self) -> list[BlendLayer]:
        return [layer for layer in self.layers if isinstance(layer, BlendLayer)]

    def _blended(self) -> Scorer:
        def make() -> Scorer:
            scorer: Scorer = self._factors()
            if (counted := self._parts.counted) is not None:
                blends = [layer.value() for layer in self._blend_layers()]
                scorer = Blended.of(self.data, self._factors(), counted, blends)
            return with_new_items(scorer, self.data, ledger_of(self).log, self.holdout, self.seed)

        return self.cached("blended", make)

    def _rehearse(self, usual: Mapping[str, Any]) -> dict[str, Any]:
        """The lesson, as JSON can hold it."""
        own = {name: getattr(self, name) for name in LeastSquaresENMF.declared}
        settings = own | {
            name: one for name, one in usual.items() if self.fixed_setting(name) is None
        }
        free = self.fixed_setting("dropout") is None

        def run() -> Any:
            return rehearse(self.data.log, self.holdout, settings, choose_dropout=free)

        if self.replicas.mirrored:  # The other workers take no part, so leave the strategy's scope.
            with ThreadPoolExecutor(1) as outside_the_scope:
                lesson = outside_the_scope.submit(run).result()
        else:
            lesson = run()
        blends = [[one.labels, one.curves.tolist(), one.offset] for one in lesson.blends]
        return {"dropout": lesson.dropout, "blends": blends, "shares": lesson.shares}


def _dim_for(data: TrainingSet) -> int:
    """Twice the usual gains about 1%, if there is enough to learn and it costs only seconds."""
    sides = np.count_nonzero(data.trained_users), np.count_nonzero(data.popularity)
    enough = len(data.positives) >= 50_000 and min(sides) >= 4 * 128
    return 128 if enough and len(data.positives) <= 5_000_000 and sides[1] <= 50_000 else 64
