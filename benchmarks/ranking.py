"""An epoch of ENMF as the paper trains it, and top-k lists, beside implicit."""

from functools import partial
from pathlib import Path

import numpy as np

import enmf
from benchmarks.datasets import load_split
from benchmarks.harness import Row, median_seconds, one_blas_thread, seconds
from benchmarks.settings import tuned
from enmf.interactions import Interactions

_EPOCHS, _ITERATIONS = 50, 10
_PAPER = {"ml-1m": (0.5, 0.3), "epinions": (0.05, 0.5)}


def run(data_dir: Path) -> list[Row]:
    rows = []
    for name in ("ml-1m", "epinions", "gowalla"):
        train = load_split(name, data_dir).final_train
        rows += [_epoch(name, train)] if name in _PAPER else []
        rows += _lists(name, train)
    return sorted(rows, key=lambda row: row.work)


def _epoch(name: str, train: Interactions) -> Row:
    def fit() -> None:
        negative_weight, dropout = _PAPER[name]
        model = enmf.ENMF(negative_weight=negative_weight, dropout=dropout, batching="user")
        model.fit(train, epochs=_EPOCHS, batch_size=512, verbose=0)

    peer = tuned("implicit", name)
    peer.fit(train, epochs=1, verbose=0)
    # In turn, so that a slow spell of the machine falls on both.
    turns = [
        (seconds(fit), seconds(partial(peer.solve, peer.matrix, _ITERATIONS))) for _ in range(5)
    ]
    ours, theirs = np.median(turns, axis=0) / (_EPOCHS, _ITERATIONS)
    note = f"A whole fit of {_EPOCHS} epochs, tracing included, over {_EPOCHS}"
    return Row("ENMF-U epoch, batch 512", name, ours, "implicit, one iteration", theirs, note)


def _lists(name: str, train: Interactions) -> list[Row]:
    model, peer = enmf.LeastSquaresENMF(), tuned("implicit", name)
    for one in (model, peer):
        one.fit(train, verbose=0)
    codes = np.random.default_rng(0).choice(np.unique(train.user_codes), 1000)
    users, histories = train.users.decode(codes).tolist(), [peer.matrix[code] for code in codes]

    def everyone() -> None:
        model.set_weights(model.get_weights())  # So that the index is built anew, and timed.
        model.recommend(k=10)

    def for_one(answerer: enmf.LeastSquaresENMF | enmf.Ranker) -> float:
        seconds = median_seconds(lambda: [len(answerer.recommend(user, k=10)) for user in users])
        return seconds / len(users)

    def peer_each() -> None:
        for code, history in zip(codes.tolist(), histories, strict=True):
            peer.trained.recommend(code, history)

    peer_everyone = partial(peer.trained.recommend, np.arange(len(train.users)), peer.matrix)
    ours = median_seconds(everyone), for_one(model), for_one(model.ranker())
    with one_blas_thread():
        theirs = median_seconds(peer_everyone, 3), median_seconds(peer_each, 3) / len(users)
    # For one user, implicit may gain from BLAS's own threads.
    single = min(theirs[1], median_seconds(peer_each, 3) / len(users))
    note = "IDs and a DataFrame, against indices and a ready history row"
    return [
        Row("Top 10, every user", name, ours[0], "implicit", theirs[0], "Index building included"),
        Row("Top 10, one user", name, ours[1], "implicit", single, note),
        Row("Top 10, one user, from a `Ranker`", name, ours[2], "implicit", single, note),
    ]
