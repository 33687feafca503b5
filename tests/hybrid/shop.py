"""A generated log in which order, time and repeats all tell something."""

import numpy as np
import pandas as pd

START, DAY = 1_700_000_000, 86_400
ITEMS = 150


def shop(users=500, seed=0):
    """Item n + 1 often follows item n, everyone has two staples, and five items are in fashion."""
    rng, rows = np.random.default_rng(seed), []
    for user in range(users):
        group = np.arange(user % 5, ITEMS, 5)
        staples, item = rng.choice(ITEMS, 2), rng.choice(group)
        for day in np.sort(rng.uniform(0, 200, rng.integers(8, 20))):
            fashion = int(day // 50) * 5 + rng.integers(5)
            options = (item + 1) % ITEMS, rng.choice(staples), fashion, rng.choice(group)
            item = options[rng.choice(4, p=[0.35, 0.2, 0.15, 0.3])]
            rows.append((f"u{user}", f"i{item}", START + int(day * DAY)))
    return pd.DataFrame(rows, columns=["user", "item", "time"])
