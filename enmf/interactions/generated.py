"""Generated logs with the structure of real ones, for demonstrations, tests and benchmarks.

Users and items belong to taste groups. A user picks mostly from their own group and from a
second one, and within a group by a long-tailed popularity.
"""

import numbers
from dataclasses import dataclass

import numpy as np
import pandas as pd

from enmf.errors import InputError
from enmf.interactions.log import Interactions
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Floats, Ints

_RANK = 4
_START = 1_704_067_200  # 2024-01-01
_YEAR = 365 * 86_400

_SHELVES = {
    "tea": "green, black, white, mint, jasmine, oolong, ginger, lemon, chamomile, smoked",
    "coffee": "ground, instant, decaf, iced, filter, dark, mild, mocha, vanilla, cold-brew",
    "cheese": "blue, goat, cream, cottage, aged, sheep, grated, herb, soft, alpine",
    "bread": "rye, sourdough, spelt, corn, seeded, olive, flat, walnut, soda, potato",
    "paint": "red, blue, yellow, green, white, black, gold, oil, acrylic, chalk",
    "seeds": "tomato, basil, carrot, poppy, radish, pumpkin, lettuce, pepper, bean, parsley",
    "socks": "wool, hiking, running, ski, ankle, cotton, striped, thermal, cycling, silk",
    "cable": "USB, HDMI, audio, network, power, optical, coaxial, printer, speaker, guitar",
    "brush": "hair, nail, shoe, wire, pastry, bottle, clothes, shaving, dish, bath",
    "soup": "onion, lentil, miso, pea, leek, noodle, fish, barley, beet, mushroom",
    "yarn": "merino, alpaca, mohair, linen, chunky, lace, tweed, bamboo, cashmere, hemp",
    "jam": "apricot, cherry, fig, plum, peach, quince, raspberry, rhubarb, blueberry, mango",
}


@dataclass(frozen=True)
class _Population:
    """What is hidden behind the users, or behind the items."""

    group: Ints
    factors: Floats
    bias: Floats

    @classmethod
    def draw(cls, rng: np.random.Generator, size: int, centres: Floats) -> _Population:
        group = np.arange(size) % len(centres)
        factors = 0.8 * centres[group] + 0.6 * rng.standard_normal((size, _RANK))
        bias = rng.normal(0, 0.35, size)
        return cls(group, factors.T.astype(np.float32, order="C"), bias.astype(np.float32))


def generate(
    users: int = 1000,
    items: int = 500,
    rows: int | None = None,
    seed: int = 0,
    *,
    groups: int = 8,
    side: bool = True,
    relations: bool = False,
    text_ids: bool = False,
) -> Interactions:
    """A log of exactly `rows` distinct pairs, with times and ratings from 1 to 5.

    Args:
        rows: By default 20 a user, or a quarter of all pairs if that is fewer.
        groups: The number of taste groups.
        side: Add user and item attributes and "trust" links.
        relations: Add the links that Yelp has: "friends", "compliments", "category", "city".
        text_ids: Use "user-0" and "item-0" instead of integers from 0.
    """
    for name, size in {"users": users, "items": items, "groups": groups}.items():
        if not isinstance(size, numbers.Integral) or size < 1:
            raise InputError(f"{name} must be a whole number, 1 or more, not {size!r}")
    if rows is None:
        rows = max(min(20 * users, users * items // 4), 1)
    if not 1 <= rows <= users * items:
        raise InputError(f"rows must lie between 1 and users * items = {users * items}, not {rows}")
    user_ids, item_ids = (
        Vocabulary([f"{role}-{n}" for n in range(size)] if text_ids else np.arange(size))
        for role, size in (("user", users), ("item", items))
    )
    return _generate(user_ids, item_ids, rows, seed, min(groups, items), side, relations)


def demo(seed: int = 0) -> Interactions:
    """A small generated shop: "shopper-1" to "shopper-1000", and goods such as "green tea"."""
    kinds = zip(*(shelf.split(", ") for shelf in _SHELVES.values()), strict=True)
    goods = [f"{kind} {good}" for row in kinds for kind, good in zip(row, _SHELVES, strict=True)]
    shoppers = Vocabulary(f"shopper-{n}" for n in range(1, 1001))
    return _generate(shoppers, Vocabulary(goods), 9_000, seed, len(_SHELVES), True, False)


def _generate(
    user_ids: Vocabulary,
    item_ids: Vocabulary,
    rows: int,
    seed: int,
    groups: int,
    side: bool,
    relations: bool,
) -> Interactions:
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((groups, _RANK))
    users = _Population.draw(rng, len(user_ids), centres)
    items = _Population.draw(rng, len(item_ids), centres)
    user_codes, item_codes = _pairs(rng, users.group, len(item_ids), groups, rows)

    ratings = 0.5 * rng.standard_normal(rows, np.float32) + 3.2
    ratings += users.bias[user_codes] + items.bias[item_codes]
    for user_factor, item_factor in zip(users.factors, items.factors, strict=True):
        ratings += (0.35 * user_factor)[user_codes] * item_factor[item_codes]
    times = rng.integers(_START, _START + _YEAR, rows)
    log = Interactions.from_codes(
        user_ids, item_ids, user_codes, item_codes, ratings.round().clip(1, 5), times
    )

    def label(population: _Population, prefix: str, kinds: int = groups) -> pd.Categorical:
        """The taste group, replaced by chance one time in five."""
        size = len(population.group)
        codes = np.where(rng.random(size) < 0.8, population.group, rng.integers(0, kinds, size))
        return pd.Categorical.from_codes(codes % kinds, [f"{prefix}-{n}" for n in range(kinds)])

    def social(target: str) -> pd.DataFrame:
        first, second = _neighbours(rng, users, groups)
        return pd.DataFrame({"user": user_ids.column(first), target: user_ids.column(second)})

    user, item = {"user": user_ids.ids}, {"item": item_ids.ids}
    if side:
        age = (40 + 10 * users.factors[0]).round().clip(16, 90)
        year = (2005 + 6 * items.factors[0]).round()
        log = log.with_side(
            pd.DataFrame({**user, "segment": label(users, "segment"), "age": age}),
            pd.DataFrame({**item, "genre": label(items, "genre"), "year": year}),
            {"trust": social("trustee")},
        )
    if relations:
        links = {
            "friends": social("friend"),
            "compliments": pd.DataFrame({**user, "compliment": label(users, "compliment")}),
            "category": pd.DataFrame({**item, "category": label(items, "category")}),
            "city": pd.DataFrame({**item, "city": label(items, "city", max(groups // 2, 1))}),
        }
        log = log.with_side(links=links)
    return log


def _pairs(
    rng: np.random.Generator, taste: Ints, items: int, groups: int, rows: int
) -> tuple[Ints, Ints]:
    """`rows` distinct pairs, user by user, each user's items in random order."""
    users = len(taste)
    activity = rng.lognormal(0, 0.7, users)
    second_taste = rng.integers(0, groups, users)
    keys: Ints = np.empty(0, np.int64)
    wanted = rows
    for attempt in range(12):
        # The first round gives every user a few picks; later ones make up for repeated pairs.
        least = min(3, rows // users) if attempt == 0 else 0
        counts = least + rng.multinomial(wanted - least * users, activity / activity.sum())
        picks = _picks(rng, counts, taste, second_taste, items, groups)
        keys = np.concatenate([keys, picks])
        keys.sort(kind="stable" if attempt else None)
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        wanted = rows - len(keys)
        if wanted <= rows // 50:
            break
    keys = _filled(rng, keys, users * items, rows)
    user_codes, item_codes = np.divmod(keys, items)
    shuffled = (user_codes << 16 | rng.integers(0, 1 << 16, rows)) * items + item_codes
    shuffled.sort()
    return user_codes, shuffled % items


def _picks(
    rng: np.random.Generator, counts: Ints, taste: Ints, second: Ints, items: int, groups: int
) -> Ints:
    """Sorted keys (user * items + item) of `counts[user]` picks, with repeats."""
    total = int(counts.sum())
    choice = rng.random(total, np.float32)
    group = np.where(choice < 0.6, np.repeat(taste, counts), np.repeat(second, counts))
    stray = choice > 0.85
    group[stray] = rng.integers(0, groups, np.count_nonzero(stray))
    # Item g + groups * r is the r-th most popular of group g, picked in proportion to 1 / (r + 3).
    depth = -(-items // groups)
    rank = 3 * np.exp(rng.random(total, np.float32) * np.float32(np.log1p(depth / 3))) - 3
    item = group + groups * rank.astype(np.int64)
    keys = np.repeat(np.arange(len(counts)) * items, counts) + np.where(item < items, item, group)
    keys.sort()
    return keys


def _filled(rng: np.random.Generator, keys: Ints, cells: int, rows: int) -> Ints:
    """Sorted distinct `keys`, topped up to `rows` with uniformly drawn free cells."""
    nth_free = np.sort(rng.choice(cells - len(keys), rows - len(keys), replace=False))
    at = np.searchsorted(keys - np.arange(len(keys)), nth_free, side="right")
    return np.insert(keys, at, nth_free + at)


def _neighbours(rng: np.random.Generator, users: _Population, groups: int) -> tuple[Ints, Ints]:
    """About five links a user, to users of the same group who rate about as generously."""
    size = len(users.group)
    order = np.lexsort((users.bias, users.group))
    first = np.repeat(np.arange(size), 5)
    reach = max(size // groups // 8, 2)
    second = (
        first + rng.integers(1, reach + 1, len(first)) * rng.choice([-1, 1], len(first))
    ) % size
    keys = np.unique(order[first] * size + order[second])
    first, second = np.divmod(keys, size)
    apart = (first != second) | (size == 1)
    return first[apart], second[apart]
