"""What trained users have done since, joined with what the model knows of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions import Interactions
from enmf.kernels.cells import Cells
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Ints


def by_user(recent: Any, users: list[Any] | None) -> Any:
    """In a form that `recommend_for` takes. For one user, `recent` may be their history alone."""
    one = users is not None and len(users) == 1
    if isinstance(recent, pd.DataFrame | Interactions):
        return recent
    if isinstance(recent, Mapping | pd.Series):
        # A number is an item's rating, unless its key is the one user.
        of_users = any(np.iterable(value) for _, value in recent.items())
        if not (users and one) or of_users or list(recent.keys()) == users:
            return recent
    if not (users and one):
        raise InputError("for several users, say whose ", Option("recent"), " items are whose")
    return {users[0]: recent}


def joined(trained: TrainingSet, users: Ints, recent: TrainingSet, task: str) -> TrainingSet:
    """`recent`, with each person's training rows as well; `users` has their codes, or -1."""
    known, width = np.flatnonzero(users >= 0), np.int64(len(trained.items))

    def united(earlier: Cells, later: Cells) -> tuple[Cells, Ints, Ints]:
        """All the pairs, and the places among them of the earlier and of the later ones."""
        own = earlier.take_rows(users[known])
        keys = known[own.rows] * width + own.columns, later.rows * width + later.columns
        cells = Cells.of_keys(np.concatenate(keys), recent.shape)
        places = (cells.rows * width + cells.columns).searchsorted
        return cells, places(keys[0]), places(keys[1])

    cells, old, new = united(trained.seen, recent.seen)
    places = trained.seen.positions(users[known])

    def column(name: str, usual: float) -> Any:
        """Each pair's recent value if it has one, else its trained one, else the usual."""
        values, earlier, later = (
            np.full(len(cells), usual),
            *(getattr(x, name) for x in (trained, recent)),
        )
        values[old] = usual if earlier is None else earlier[places]
        if later is not None:
            values[new] = later
        return values

    liked, weights = column("liked", True), column("weights", 1.0)
    liked[new] = True if recent.liked is None else recent.liked
    # A log says "no" with a weight of 0.
    weights = np.where(weights > 0, weights, 1) * liked
    values = {"ratings": column("ratings", np.nan)} if task == "rating" else {"weights": weights}
    codes = recent.users, trained.items, cells.rows, cells.columns
    log = Interactions.from_codes(
        *codes, **values, weight_scale="raw", min_rating=trained.min_rating
    )
    consumed = united(trained.consumed_cells, recent.consumed_cells)[0]
    return replace(TrainingSet.of(log, task), consumed=consumed)
