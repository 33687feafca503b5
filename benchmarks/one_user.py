"""Answers for one user: from a warm model, and as a whole process."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import enmf
from benchmarks.datasets import load_split
from benchmarks.harness import Row, median_seconds
from enmf import registry
from enmf.interactions import generate

_USERS = 300
_MODELS = "enmf-ls", "userreg", "itemknn", "ease", "enmf-hybrid"
# A child's peak starts from its parent's, so a small Python starts the command and reports on it.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run(data_dir: Path) -> list[Row]:
    return [*warm_calls(), *processes(data_dir)]


def warm_calls() -> Iterator[Row]:
    log, model = (
        generate(250_000, 50_000, 5_000_000, side=False, text_ids=True),
        enmf.create("enmf-ls"),
    )
    model.fit(log, verbose=0)
    rng = np.random.default_rng(0)
    users, items = rng.choice(log.users.ids, _USERS), rng.choice(log.items.ids, 200).tolist()
    pairs = pd.DataFrame({"user": users[0], "item": items[:9]})
    seen = model.data.seen
    histories = {
        user: log.items.decode(seen.take_rows(log.users.encode(user)).columns).tolist()
        for user in users
    }
    calls: dict[str, Callable[[Any], object]] = {
        "a deny list": lambda user: model.recommend(user, exclude=items[:9]),
        "an allow list of 200": lambda user: model.recommend(user, items=items),
        "denied pairs": lambda user: model.recommend(user, exclude=pairs),
        "the user's own candidates": lambda user: model.recommend(user, items={user: items}),
        "with seen items": lambda user: model.recommend(user, exclude_seen=False),
        "an unknown user": lambda user: model.recommend("?", on_unknown="popular"),
        "a guest": lambda user: model.recommend_for({"guest": histories[user]}),
        "recent items": lambda user: model.recommend(user, recent=items[:3]),
        "`rank` of 50": lambda user: model.rank({user: items[:50]}),
        "`explain`": lambda user: model.explain(user, items[0]),
        "`predict`": lambda user: model.predict(pairs),
        "`similar_items`": lambda user: model.similar_items(histories[user][0]),
    }

    def for_one(call: Callable[[Any], object]) -> float:
        return median_seconds(lambda: list(map(call, users))) / _USERS

    for work, call in calls.items():
        plain = "a plain `recommend`", for_one(model.recommend)
        yield Row(f"One user, {work}", "5M generated rows", for_one(call), *plain)


def processes(data_dir: Path) -> Iterator[Row]:
    log = load_split("ml-1m", data_dir).final_train
    user, item = log.users.ids[0], log.items.ids[0]
    bare = median_seconds(partial(_python, "-c", "import tensorflow"), 3, warm_up=False)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pair.csv").write_text(f"user,item\n{user},{item}\n")
        flags = {"recommend": f"--users={user}", "similar": f"--items={item}"}
        flags["predict"] = f"--data={folder}/pair.csv"
        for name in filter(registry.MODELS.__contains__, _MODELS):
            (model := enmf.create(name)).fit(log, verbose=0)
            model.save(f"{folder}/model.keras")
            for command, flag in flags.items():
                line = "-m", "enmf", command, f"--load={folder}/model.keras", flag
                _python(*line)  # Compiles the kernels.
                peak = int(_python("-c", _PEAK, sys.executable, *line)) * 1024
                seconds = median_seconds(partial(_python, *line), 3, warm_up=False)
                work, note = f"`enmf {command}`, `{name}`", f"{peak / 1e6:.0f} MB at the peak"
                yield Row(work, "ml-1m", seconds, "`import tensorflow`", bare, note)


def _python(*arguments: str) -> bytes:
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout
