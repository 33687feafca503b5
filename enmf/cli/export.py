"""enmf export --load=model.keras --out=serving/shop/1 [--format=saved_model]

Writes a folder that needs neither this package nor the training data:
  saved_model  for TensorFlow Serving: user IDs in, their best unseen items out
  vectors      user and item vectors with their IDs in Parquet, for a nearest-neighbour index
  projector    the items, for `tensorboard --logdir=FOLDER`
"""

import logging
from pathlib import Path

from enmf.cli import inputs, loading, names, outputs
from enmf.cli.options import Flags
from enmf.serving import FORMATS

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    loading.define(flags)
    flags.add_text("out", "A new folder, or an earlier export to replace. Required.")
    flags.add_choice("format", "What to write.", FORMATS)
    flags.add_count("k", "Items in each list of the SavedModel's default signature.", 10)
    names.define(flags)
    inputs.define_encoding(flags)


def main(flags: Flags) -> None:
    flags.require("load")
    flags.require("out")
    unused = ["item_names"] if flags.format == "saved_model" else ["k"]
    flags.forbid(unused, f"with --format={flags.format}")
    inputs.check_files(flags)
    outputs.check_folder(Path(flags.out).resolve().parent)
    ranker = loading.ranker(flags)
    found = names.read(flags, ranker.data.items)
    item_names = None if found is None else dict(zip(ranker.data.items, found, strict=True))
    from enmf.serving.export import export

    export(ranker, flags.out, flags.format, k=flags.k, item_names=item_names)
    logger.info("Wrote %s", flags.out)
