"""enmf predict --load=model.keras --data=pairs.csv

The score of each user-item pair of a file, row for row: user, item, score. A rating model's score
is the predicted rating, and for an unknown user or item it comes from the known biases.
"""

from enmf.cli import inputs, loading, names, outputs
from enmf.cli.options import Flags


def define(flags: Flags) -> None:
    loading.define(flags)
    flags.add_paths("data", "A table with a user and an item column. Required.")
    flags.add_choice(
        "on_unknown",
        "For a pair that a ranking model cannot score: an error, or an empty score.",
        ["raise", "empty"],
    )
    flags.add_number("interval", "Add lower and upper bounds for this share of ratings, as in 0.9.")
    inputs.define_people(flags)
    outputs.define(flags)
    names.define(flags)
    inputs.define_pair_reader(flags)


def main(flags: Flags) -> None:
    flags.require("load")
    flags.require("data")
    if flags.user_attributes is not None:
        flags.forbid(["interval"], "with --user_attributes")
    outputs.check(flags)
    ranker = loading.ranker(flags)
    pairs = inputs.read_pairs(flags, flags.data, ranker.data.reading)
    people = inputs.read_people(flags)
    scores = ranker.predict(pairs, flags.on_unknown, user_attributes=people)
    table = pairs[["user", "item"]].assign(score=scores)
    if flags.interval is not None:
        table = table.join(ranker.predict_interval(pairs, flags.interval)[["lower", "upper"]])
    outputs.write(flags, names.added(flags, ranker.data.items, [table]))
