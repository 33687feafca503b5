"""The hybrid's accuracy on what users do next, and on the papers' logs and thin parts of them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import markdown
from benchmarks.next_item_tasks import Task, all_tasks
from data import catalogue
from enmf.interactions import Interactions

_SEEDS = 3
_PAPERS_LOGS = "ml-1m", "ciao", "epinions", "ml-100k", "filmtrust", "yelp", "ml-latest-small"

_METHOD = f"""The hybrid's figure is the mean of {_SEEDS} seeds, with their range; the others are
one run. No setting is given, but `holdout="last"` for a last row, and Gowalla's d. The whole
catalogue is ranked. A tested user has a history, and an item that training never saw is a miss.
Only "all purchases" lists items that the user already has.
"""

_SAFETY = """NDCG@100 for one item of each user, with `holdout="random"`, and the lead over
`enmf-ls`. As in the ENMF paper's split, the item is a random one, or on ML-1M the user's last line
in the file, which is not in the order of time. One run each, with the paired standard error over
users. A thin log keeps a random fifth of the rows, or a tenth of the users. "Plain" means that the
hybrid learned no blend, so that it differs from `enmf-ls` in its dropout and d at most.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    return f"{leads(data_dir)}\n{_METHOD}\n{safety(data_dir)}\n{_SAFETY}"


def leads(data_dir: Path) -> str:
    return markdown(pd.DataFrame([row for task in all_tasks(data_dir) for row in _rows(task)]))


def safety(data_dir: Path) -> str:
    rows = []
    for name in _PAPERS_LOGS:
        parts = _thinned(catalogue.load(name, data_dir))
        rows.append({"Data": name} | {how: _lead(name, log) for how, log in parts})
    return markdown(pd.DataFrame(rows))


def _rows(task: Task) -> Iterator[dict[str, str]]:
    runs = pd.DataFrame(task.scores(task.fitted("enmf-hybrid", seed=n)) for n in range(_SEEDS))
    others = {name: task.scores(task.fitted(name)) for name in ("enmf-ls", "trending", "buy-again")}
    for test, values in runs.items():
        own = f"{values.mean():.4f} ({values.min():.4f} to {values.max():.4f})"
        row = {"Test": str(test), "Metric": task.metric, "enmf-hybrid": own}
        yield row | {name: f"{scores[str(test)]:.4f}" for name, scores in others.items()}


def _thinned(log: Interactions) -> Iterator[tuple[str, Interactions]]:
    rng = np.random.default_rng(1)
    yield "All", log
    yield "A fifth of the rows", log.take(rng.random(len(log)) < 0.2)
    yield "A tenth of the users", log.take((rng.random(len(log.users)) < 0.1)[log.user_codes])


def _lead(name: str, log: Interactions) -> str:
    task = Task(name, *log.split_last("row" if name == "ml-1m" else "random"), "random")
    hybrid, plain = (task.fitted(model) for model in ("enmf-hybrid", "enmf-ls"))
    own, base = (
        one.measure(one.held_out(task.test, metrics=["ndcg@100"])).per_user["ndcg@100"]
        for one in (hybrid, plain)
    )
    lead = f"{own.mean() / base.mean() - 1:+.1%} ± {(own - base).sem() / base.mean():.1%}"
    return f"{own.mean():.4f} ({lead}{', plain' * (len(hybrid.signal_shares) == 1)})"
