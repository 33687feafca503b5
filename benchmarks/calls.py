"""Every public call, on a small and a large generated log."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

import enmf
import userreg
from benchmarks.harness import markdown, seconds
from enmf.interactions import Interactions, generate

_SIZES = {"20k rows": (1_000, 500, 20_000), "5M rows": (250_000, 50_000, 5_000_000)}

_METHOD = """Seconds for one call, with default settings. The generated logs have 1,000 users and
500 items, and 250,000 and 50,000. The first result after `fit` also builds an index.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    times = {}
    # The small log runs twice: the first time loads the kernels.
    for label in ("20k rows", *_SIZES):
        log = generate(*_SIZES[label], side=False, text_ids=True)
        with tempfile.TemporaryDirectory() as folder:
            times[label] = {
                name: f"{seconds(call):.3f}" for name, call in _calls(log, Path(folder))
            }
    return f"{markdown(pd.DataFrame(times).reset_index(names='Call'))}\n{_METHOD}"


def _calls(log: Interactions, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    frame, matrix = log.to_frame(), log.to_sparse()
    frame.to_csv(folder / "log.csv", index=False)
    yield "`Interactions.read`", lambda: Interactions.read(folder / "log.csv")
    yield "`from_frame`", lambda: Interactions.from_frame(frame)
    yield "`from_sparse`", lambda: Interactions.from_sparse(matrix)
    yield "`to_frame`", log.to_frame
    yield "`filter`", lambda: log.filter(5, 5)
    yield "`split_last`", log.split_last
    yield "`split_random`", lambda: log.split_random(0.1)
    yield "`split_at`", lambda: log.split_at(int(frame["time"].median()))

    train, test = log.split_last()
    user, item = frame["user"][0], frame["item"][0]
    model = enmf.LeastSquaresENMF()
    yield "`LeastSquaresENMF.fit`", lambda: model.fit(train, verbose=0)
    yield "`evaluate`, every user", lambda: model.evaluate(test)
    yield "`recommend`, every user", model.recommend
    yield "`recommend`, one user, a deny list", lambda: model.recommend(user, exclude=[item])
    yield "`recommend`, one user, denied pairs", lambda: model.recommend(user, exclude=frame[:9])
    yield "`recommend`, an unknown user", lambda: model.recommend("?", on_unknown="popular")
    yield "`recommend_for`, one user", lambda: model.recommend_for({"guest": [item]})
    yield "`recommend_for`, every user", lambda: model.recommend_for(train)
    yield "`explain`", lambda: model.explain(user, item)
    yield "`similar_items`, every item", model.similar_items
    yield "`similar_users`, one user", lambda: model.similar_users(user)
    yield "`predict`, every row", lambda: model.predict(frame)
    yield "`save`", lambda: model.save(folder / "model.keras")
    yield "`load`", lambda: enmf.load(folder / "model.keras")
    yield "`export`", lambda: model.export(folder / "served")
    yield "`fit` again, one sweep on a grown log", lambda: model.fit(log, epochs=1, verbose=0)
    yield "`ENMF.fit`, 5 epochs", lambda: enmf.ENMF().fit(train, epochs=5, verbose=0)

    rater, sampler = userreg.UserReg(), userreg.BayesianUserReg(burn_in=2)
    yield "`UserReg.fit`", lambda: rater.fit(train, verbose=0)
    yield "`UserReg.evaluate`", lambda: rater.evaluate(test)
    yield "`BayesianUserReg.fit`, 5 sweeps", lambda: sampler.fit(train, epochs=5, verbose=0)
    yield "`predict_interval`, a row a user", lambda: sampler.predict_interval(test.to_frame())
