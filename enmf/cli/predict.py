"""enmf predict --load=model.keras --data=pairs.csv

The score of each user-item pair of a file, row for row: user, item, score. A rating model's score
is the predicted rating, and for an unknown user or item it comes from the known biases.
"""

import logging

import numpy as np

from enmf.cli import inputs, loading, names, outputs
from enmf.cli.options import Flags
from enmf.errors import InputError

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    loading.define(flags)
    flags.add_paths("data", "A table with a user and an item column. Required.")
    flags.add_choice(
        "on_unknown",
        "For a pair that a ranking model cannot score: an error, or an empty score.",
        ["raise", "empty"],
    )
    flags.add_number("interval", "Add lower and upper bounds for this share of ratings, as in 0.9.")
    outputs.define(flags)
    names.define(flags)
    inputs.define_pair_reader(flags)


def main(flags: Flags) -> None:
    flags.require("load")
    flags.require("data")
    outputs.check(flags)
    ranker = loading.ranker(flags)
    pairs = inputs.read_pairs(flags, flags.data, ranker.data.reading)

    data, known = ranker.data, np.ones(len(pairs), bool)
    if ranker.task == "ranking":
        known = (data.users.encode(pairs["user"]) >= 0) & (data.items.encode(pairs["item"]) >= 0)
    if not known.all():
        user, item = pairs.iloc[known.argmin()]
        note = f"{np.count_nonzero(~known):,} of {len(pairs):,} pairs have an unknown user or item"
        if flags.on_unknown == "raise":
            raise InputError(f"{note}, first {user!r} and {item!r}; see --on_unknown=empty")
        logger.warning(f"{note}, and no score")
    scores = np.full(len(pairs), np.nan, np.float32)
    scores[known] = ranker.predict(pairs if known.all() else pairs[known])
    table = pairs.assign(score=scores)
    if flags.interval is not None:
        table = table.join(ranker.predict_interval(pairs, flags.interval)[["lower", "upper"]])
    outputs.write(flags, names.added(flags, data.items, [table]))
