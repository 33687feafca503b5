"""RecTools' SASRec on each user's last row, as the peer of the `next_item` suite.

RecTools needs NumPy 1, so this file runs under an interpreter of its own and imports nothing of
the project. It prints one JSON line an epoch.
"""

import argparse
import json
import time
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

# The softmax covers every position of a window, padded or not, so a long one only costs time:
# nine tenths of Beauty's users have under 15 training rows.
SETTINGS = {
    "n_factors": 64,
    "n_blocks": 2,
    "n_heads": 1,
    "dropout_rate": 0.4,
    "session_max_len": 15,
    "loss": "softmax",
    "lr": 0.003,
}
_PATIENCE = 4
_VALIDATION_USERS = 6000


def _trainer() -> Any:
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return Trainer(accelerator="cpu", enable_checkpointing=False, **quiet)


def _ndcg(model: Any, history: Any, held: pd.DataFrame) -> float:
    lists = model.recommend(held["user_id"], history, k=10, filter_viewed=True)
    ranks = lists.merge(held, on=["user_id", "item_id"])["rank"]
    return float((1 / np.log2(ranks + 1)).sum() / len(held))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help="a CSV file of user and item, in each user's order")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--max_epochs", type=int, default=200)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    seed_everything(0, verbose=False)

    rows = pd.read_csv(options.log, usecols=[0, 1], header=0, names=["user_id", "item_id"])
    rows = rows.assign(weight=1.0, datetime=pd.to_datetime(rows.index, unit="s"))
    from_end = rows.groupby("user_id").cumcount(ascending=False)
    train, known = Dataset.construct(rows[from_end > 1]), Dataset.construct(rows[from_end > 0])
    validation = rows[from_end == 1].sample(_VALIDATION_USERS, random_state=0)

    model = SASRecModel(**SETTINGS, get_trainer_func=_trainer)
    best, best_epoch = 0.0, 0
    for epoch in range(1, options.max_epochs + 1):
        start = time.perf_counter()
        model.fit_partial(train, min_epochs=1, max_epochs=1)
        result = {"epoch": epoch, "seconds": time.perf_counter() - start}
        result["validation"] = _ndcg(model, train, validation)
        if result["validation"] > best:
            best, best_epoch = result["validation"], epoch
            result["test"] = _ndcg(model, known, rows[from_end == 0])
        print(json.dumps(result), flush=True)
        if epoch >= best_epoch + _PATIENCE:
            break


if __name__ == "__main__":
    main()
