"""BuyAgain."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from enmf.core.layers import Table
from enmf.core.recommender import Recommender
from enmf.ranking import stored_scorer
from enmf.ranking.habits import Habits
from enmf.ranking.model_file import SCORER_FILE
from enmf.ranking.scorers import Scorer


class BuyAgain(Recommender):
    """A user's own items, by how often and how lately they took them; then the trending ones.

    Ask for its lists with `exclude_seen=False`. There is no objective, so the logged loss is 0.
    """

    few_large_steps = True

    def create_weights(self) -> None:
        self.trend = Table(self.num_items, 1, name="trend", trainable=False)

    def prepare(self) -> None:
        self._habits = Habits.of(self.data)

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        self.trend.assign(self._habits.trend)
        return {"loss": tf.zeros([])}

    def recount(self) -> None:
        self.prepare()
        self.train_step(())

    def make_scorer(self) -> Scorer:
        return replace(self._habits, data=self.data, trend=np.array(self.trend()))

    def load_assets(self, folder: str) -> None:
        super().load_assets(folder)
        with np.load(Path(folder, SCORER_FILE), allow_pickle=False) as arrays:
            habits = stored_scorer.from_arrays(arrays, lambda _: np.array(self.trend()), self.data)
        if not isinstance(habits, Habits):
            raise ValueError("it holds another model's scorer")
        habits.check(self.data.shape)
        self._habits = habits
