"""Rating models beside Cornac, Surprise and myFM: the time of `fit` to a given test RMSE.

This library runs on its default penalties, and its times include grouping the ratings. A peer is
timed on data that is already in its own form. Each runs the fewest epochs that reach the RMSE.
"""

import gc
import itertools
import statistics
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cornac
import myfm
import numpy as np
import surprise
from scipy import sparse

import enmf
from benchmarks.harness import THREADS, Row, seconds
from data import catalogue
from enmf.interactions import Interactions
from enmf.selection.watching import Watch
from enmf.support.arrays import Floats

_DATA = "ML-1M 90/10"
_DIM, _GOAL, _MOST_EPOCHS = 10, 0.850, 40
_CORNAC_RATES, _CORNAC_PENALTIES = (0.01, 0.015, 0.02), (0.01, 0.02, 0.03, 0.04)


class Result(NamedTuple):
    name: str
    seconds: float
    rmse: float
    detail: str


class Race:
    def __init__(self, log: Interactions) -> None:
        self.train, self.test = log.split_random(0.1)

    def row(self, model: str, peer: Result, goal: float | None = None, **settings: Any) -> Row:
        """`model`, trained until it reaches `goal` or else the peer's RMSE."""
        goal = goal or peer.rmse
        watch = Watch(
            lambda model: model.held_out(self.test),
            should_stop=lambda watch: watch.best("rmse")[1] <= goal,
        )
        trained = enmf.create(model, **settings)
        trained.fit(self.train, epochs=_MOST_EPOCHS, callbacks=[watch], verbose=0)
        epochs, rmse = watch.best("rmse")

        def fit() -> None:
            enmf.create(model, **settings).fit(self.train, epochs=epochs, verbose=0)

        work = f"{type(trained).__name__}, d = {trained.dim}, to RMSE {goal:.3f}"
        note = f"{rmse:.4f} at epoch {epochs}; peer {peer.rmse:.4f}, {peer.detail}"
        note += "" if max(rmse, peer.rmse) <= goal else "; the goal was missed"
        return Row(work, _DATA, _median(fit, 9), peer.name, peer.seconds, note)

    def cornac(self, goal: float) -> Result:
        """Its settings and threads are those that are fastest on this very test set."""
        data = cornac.data.Dataset.from_uir(_triples(self.train))

        def race(rate: float, penalty: float) -> tuple[int, float, float, float]:
            model = cornac.models.MF(
                k=_DIM, max_iter=1, learning_rate=rate, lambda_reg=penalty, seed=0
            )
            for epochs in range(1, _MOST_EPOCHS + 1):  # noqa: B007
                if (rmse := self._rmse(self._cornac_scores(model.fit(data), data))) <= goal:
                    break
            return epochs, rmse, rate, penalty

        grid = itertools.product(_CORNAC_RATES, _CORNAC_PENALTIES)
        with warnings.catch_warnings(action="ignore"):  # It warns when a `fit` goes on.
            epochs, rmse, rate, penalty = min(itertools.starmap(race, grid))

        def fit(threads: int) -> None:
            settings = {"learning_rate": rate, "lambda_reg": penalty, "num_threads": threads}
            cornac.models.MF(k=_DIM, max_iter=epochs, **settings).fit(data)

        time = min(_median(partial(fit, threads), 9) for threads in {1, THREADS})
        return Result("Cornac MF", time, rmse, f"{epochs} epochs, rate {rate}, penalty {penalty}")

    def surprise(self, name: str, model: Any) -> Result:
        frame = self.train.to_frame()[["user", "item", "rating"]]
        reader = surprise.Reader(rating_scale=(frame["rating"].min(), frame["rating"].max()))
        data = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
        time = seconds(lambda: model.fit(data))
        tested = self.test.to_frame()[["user", "item"]].itertuples(index=False)
        rmse = self._rmse(np.array([model.predict(*pair).est for pair in tested]))
        return Result(name, time, rmse, f"{model.n_epochs} epochs, one run")

    def myfm(self) -> Result:
        model, design = myfm.MyFMRegressor(rank=32, random_seed=0), _one_hot(self.train)
        options = {"n_iter": 100, "n_kept_samples": 95, "group_shapes": list(self.train.shape)}
        time = seconds(lambda: model.fit(design, self.train.ratings, **options))
        rmse = self._rmse(model.predict(_one_hot(self.test), n_workers=THREADS))
        return Result("myFM", time, rmse, "d = 32, 100 sweeps, one run")

    def _cornac_scores(self, model: Any, data: Any) -> Floats:
        """What its `rate` gives, for all test pairs at once."""
        users, items = (
            np.array([known.get(code, -1) for code in range(size)])[codes]
            for known, size, codes in (
                (data.uid_map, self.test.shape[0], self.test.user_codes),
                (data.iid_map, self.test.shape[1], self.test.item_codes),
            )
        )
        biases = model.u_biases[users] * (users >= 0) + model.i_biases[items] * (items >= 0)
        products = np.einsum("ij,ij->i", model.u_factors[users], model.i_factors[items])
        return model.global_mean + biases + products * (np.minimum(users, items) >= 0)

    def _rmse(self, scores: Floats) -> float:
        ratings = np.asarray(self.test.ratings)
        return float(np.sqrt(np.mean((scores.clip(ratings.min(), ratings.max()) - ratings) ** 2)))


def run(data_dir: Path) -> list[Row]:
    race = Race(catalogue.load("ml-1m", data_dir))
    fastest = race.cornac(_GOAL)
    rows = [race.row(model, fastest, _GOAL, dim=_DIM) for model in ("userreg", "biasedmf")]
    plain = surprise.SVD(_DIM, lr_all=0.01, reg_all=0.02, random_state=0)
    rows.append(race.row("biasedmf", race.surprise("Surprise SVD", plain), dim=_DIM))
    implicit = surprise.SVDpp(_DIM, cache_ratings=True, random_state=0)
    rows.append(race.row("svd++", race.surprise("Surprise SVD++", implicit), dim=_DIM))
    return [*rows, race.row("userreg-bayes", race.myfm(), attributes=False, times=False)]


def _median(call: Callable[[], object], repeats: int) -> float:
    """A Keras model is freed only by the collector; until then the next one needs fresh memory."""

    def once() -> float:
        gc.collect()
        return seconds(call)

    return statistics.median(once() for _ in range(repeats))


def _triples(log: Interactions) -> list[tuple[int, int, float]]:
    columns = log.user_codes, log.item_codes, np.asarray(log.ratings)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _one_hot(log: Interactions) -> sparse.csr_matrix:
    users, items = (sparse.identity(size, format="csr") for size in log.shape)
    return sparse.hstack([users[log.user_codes], items[log.item_codes]], "csr")
