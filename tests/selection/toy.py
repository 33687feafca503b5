"""A model whose quality is a known function of its settings and its epoch."""

import numpy as np
import tensorflow as tf

import enmf
from enmf.interactions import Interactions, Vocabulary

USERS, ITEMS = 30, 200


def toy_split(shift=0):
    """Every user trains on the last item and is tested on the first."""
    users, items = Vocabulary(np.arange(shift, USERS + shift)), Vocabulary(np.arange(ITEMS))
    return tuple(
        Interactions.from_codes(users, items, np.arange(USERS), np.full(USERS, item))
        for item in (ITEMS - 1, 0)
    )


class Toy(enmf.Recommender):
    """Ranks the first item best at x = 0.3 and epoch 4, and diverges above x = `limit`."""

    x: float = enmf.setting(0.6, at_least=0, at_most=1, search=enmf.Range(0, 1))
    limit: float = enmf.setting(1.0)
    epochs: int = enmf.setting(24, at_least=0)

    few_large_steps = True
    fits = []

    def create_weights(self):
        self.steps = self.add_weight((), "zeros", trainable=False)

    def prepare(self):
        Toy.fits.append(self)

    def train_step(self, batch):
        self.steps.assign_add(1)
        return {"loss": tf.constant(np.inf if self.x > self.limit else 1.0)}

    def score_rows(self, users):
        scores = np.tile(-np.arange(self.num_items, dtype=np.float32), (len(users), 1))
        scores[:, 0] = -0.5 - int(100 * abs(self.x - 0.3)) - abs(float(self.steps) - 4)
        return scores
