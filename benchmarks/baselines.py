"""BPR, ItemKNN, WMF and EASE beside implicit's and irspack's, on ML-1M.

Epochs are chosen on the validation items. What is timed is training with those items put back,
and the notes give that model's NDCG@100 on the test items.
"""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import CosineRecommender
from irspack import CosineKNNRecommender, DenseSLIMRecommender
from scipy import sparse

import enmf
from benchmarks.datasets import METRIC, load_split
from benchmarks.harness import THREADS, Row, median_seconds, one_blas_thread, seconds
from benchmarks.peers import Implicit, Irspack
from benchmarks.settings import tuned
from enmf.support.arrays import Ints

_DATA, _REPEATS = "ml-1m", 3
_NEIGHBOURS, _EASE_PENALTY = 200, 500.0
# The best on validation data of four pairs of rate and penalty, at 10, 20, 30 and 40 epochs.
_IMPLICIT_BPR = {"learning_rate": 0.02, "regularization": 0.005, "iterations": 30}

Scorer = Callable[[Ints], Any]
"""All items' scores for some users' codes."""


def run(data_dir: Path) -> list[Row]:
    race = _Race(data_dir)
    return [*_bpr(race), *_item_knn(race), *_wmf(race), *_ease(race)]


class _Race:
    """The split, in the form that each library takes."""

    def __init__(self, data_dir: Path) -> None:
        split = load_split(_DATA, data_dir)
        self.train, self.validation, self.test = split
        self.final_train = split.final_train
        self.matrix = _ones(self.final_train)

    def quality(self, scorer: Scorer, *, validating: bool = False) -> float:
        train, held = (self.train, self.validation) if validating else (self.final_train, self.test)
        codes = train.users.encode
        result = enmf.evaluate(lambda ids: scorer(codes(ids)), held, train=train, metrics=[METRIC])
        return result[METRIC]

    def curve(self, model: Any, epochs: int) -> list[float]:
        """The validation quality after each epoch."""
        model.compile(metrics=[METRIC])
        history = model.fit(self.train, epochs=epochs, validation_data=self.validation, verbose=0)
        return history.history[f"val_{METRIC}"]

    def ours(self, name: str, **settings: Any) -> tuple[float, float]:
        """The time and the quality of one of this library's models."""

        def fit() -> Any:
            model = enmf.create(name, **settings)
            model.fit(self.final_train, verbose=0)
            return model

        quality = self.quality(fit().score_rows)
        return median_seconds(fit, _REPEATS, warm_up=False), quality


def _ones(log: enmf.Interactions) -> sparse.csr_matrix:
    ones = np.ones(len(log), np.float32)
    return sparse.csr_matrix((ones, (log.user_codes, log.item_codes)), log.shape)


def _row(work: str, ours: tuple[float, float], peer: str, theirs: tuple[float, float]) -> Row:
    return Row(work, _DATA, ours[0], peer, theirs[0], f"{ours[1]:.4f} against {theirs[1]:.4f}")


def _timed(fit: Callable[[], Any]) -> tuple[float, Any]:
    """A peer's median time and its last model. Peers compile nothing, so they need no warm-up."""
    models = []
    times = [seconds(lambda: models.append(fit())) for _ in range(_REPEATS)]
    return statistics.median(times), models[-1]


def _epochs_to(target: float, curve: list[float]) -> int:
    if max(curve) < target:
        raise RuntimeError(f"{METRIC} reached {max(curve):.4f}, short of {target:.4f}")
    return 1 + int(np.argmax(np.array(curve) >= target))


def _bpr(race: _Race) -> Iterator[Row]:
    def fit(matrix: sparse.csr_matrix) -> Scorer:
        peer = BayesianPersonalizedRanking(64, **_IMPLICIT_BPR, num_threads=THREADS, random_state=0)
        with one_blas_thread():
            peer.fit(matrix, show_progress=False)
        return lambda users: peer.user_factors[users] @ peer.item_factors.T

    target = race.quality(fit(_ones(race.train)), validating=True)
    epochs = _epochs_to(target, race.curve(enmf.create("bpr"), 6))
    time, scorer = _timed(partial(fit, race.matrix))
    theirs = _IMPLICIT_BPR["iterations"]
    work = f"BPR to the peer's validation quality ({epochs} epochs against {theirs})"
    yield _row(work, race.ours("bpr", epochs=epochs), "implicit", (time, race.quality(scorer)))


def _item_knn(race: _Race) -> Iterator[Row]:
    def by_implicit() -> Any:
        peer = CosineRecommender(_NEIGHBOURS + 1, THREADS)  # An item is its own neighbour there.
        peer.fit(race.matrix, show_progress=False)
        return peer

    def by_irspack() -> Any:
        options = {"normalize": True, "top_k": _NEIGHBOURS + 1, "n_threads": THREADS}
        return CosineKNNRecommender(race.matrix, **options).learn()

    work = f"ItemKNN, cosine, {_NEIGHBOURS} neighbours"
    ours = race.ours("itemknn", neighbours=_NEIGHBOURS, neighbours_of="history", shrinkage=0.0)
    time, peer = _timed(by_implicit)
    quality = race.quality(lambda users: (race.matrix[users] @ peer.similarity).toarray())
    yield _row(work, ours, "implicit", (time, quality))
    time, peer = _timed(by_irspack)
    yield _row(work, ours, "irspack", (time, race.quality(peer.get_score)))


def _wmf(race: _Race) -> Iterator[Row]:
    """All three minimise the objective that is best for implicit, to 99% of its last quality."""
    implicit = tuned("implicit", _DATA)
    # irspack adds alpha0 to an observed cell's weight of 1, so it cannot weigh all cells alike.
    alpha, ridge = max(implicit.alpha, 1.25), implicit.ridge_per_alpha
    settings = {"negative_weight": 1 / alpha, "penalty": ridge}
    peers = {
        "implicit": partial(Implicit, alpha=alpha, ridge_per_alpha=ridge),
        "irspack": partial(Irspack, alpha0=1 / (alpha - 1), reg=ridge, nu=0.0),
    }
    curves = {name: race.curve(create(), 15) for name, create in peers.items()}
    target = 0.99 * curves["implicit"][-1]
    epochs = _epochs_to(target, race.curve(enmf.create("wmf", **settings), 15))
    ours = race.ours("wmf", epochs=epochs, **settings)
    for name, create in peers.items():
        sweeps, peer = _epochs_to(target, curves[name]), create()
        time, trained = _timed(partial(peer.solve, race.matrix, sweeps))
        p, q = peer.vectors(trained)
        quality = race.quality((p @ q.T).__getitem__)
        work = f"WMF to 99% of implicit's quality ({epochs} sweeps against {sweeps})"
        yield _row(work, ours, name, (time, quality))


def _ease(race: _Race) -> Iterator[Row]:
    ours = race.ours("ease", penalty=_EASE_PENALTY)
    time, peer = _timed(lambda: DenseSLIMRecommender(race.matrix, _EASE_PENALTY).learn())
    yield _row("EASE", ours, "irspack", (time, race.quality(peer.get_score)))
