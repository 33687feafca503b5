"""A generated shop in which attributes tell who likes what."""

import numpy as np
import pandas as pd

KINDS = "tea", "coffee", "cocoa", "juice"
OLD, NEW, USERS, START, DAY = 120, 12, 400, 1_700_000_000, 86_400


def products():
    """Item n is of kind n % 4. The last `NEW` have never been sold."""
    codes, rng = np.arange(OLD + NEW), np.random.default_rng(0)
    kinds = [KINDS[code % 4] for code in codes]
    return pd.DataFrame({
        "sku": [f"item-{code:03}" for code in codes],
        "kind": kinds,
        "brand": [f"brand-{one}" for one in rng.integers(7, size=len(codes))],
        "price": rng.integers(1, 40, len(codes)),
        "title": [f"Fine {kind} no{code:03}" for code, kind in zip(codes, kinds, strict=True)],
    })  # fmt: skip


def people():
    """User n likes kind n % 4, and is in the club of that kind."""
    return pd.DataFrame({
        "user": [f"user-{code:03}" for code in range(USERS)],
        "club": [f"{KINDS[code % 4]}-club" for code in range(USERS)],
        "age": np.random.default_rng(1).integers(18, 80, USERS),
    })  # fmt: skip


def orders(users=USERS):
    """Within their kind, people mostly go from one item to the next. They rate it higher too."""
    rng, rows = np.random.default_rng(2), []
    for user in range(users):
        item = rng.choice(np.arange(user % 4, OLD, 4))
        for day in np.sort(rng.uniform(0, 100, 12)):
            item = (item + 4 * rng.choice([1, 1, 1, 7])) % OLD
            chosen = item if rng.random() < 0.8 else rng.integers(OLD)
            rating = (4 if chosen % 4 == user % 4 else 1) + rng.integers(2)
            rows.append((f"user-{user:03}", f"item-{chosen:03}", rating, START + int(day * DAY)))
    return pd.DataFrame(rows, columns=["user", "item", "rating", "time"])


def kinds_of(items):
    return {KINDS[int(item[-3:]) % 4] for item in items}
